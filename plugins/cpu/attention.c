/* Attention over spans of positions. Each span gives a partial softmax, and a row's partials are
 * merged in order. Spans start at fixed positions, so the result is the same whether one thread
 * walks them or many share them, and however the prompt was cut into chunks. */
#include "attention.h"

#include "activation.h"
#include "cache.h"
#include "number.h"
#include "step.h"

enum {
    SPAN = 256,
    SCORE_STRIDE = SPAN + PANEL_WIDTH, /* a product always writes a whole panel */
    TASK_QUERIES = 96,                 /* rows times group: the queries that share one read */
    TASKS_PER_THREAD = 4,
    WHOLE = -1,
};

/* A partial softmax for one query is this header, then its sum of weighted values. */
enum {
    PARTIAL_MAXIMUM,
    PARTIAL_WEIGHT, /* the sum of exp(score - maximum); 0 if the query saw nothing */
    PARTIAL_VALUES = PANEL_WIDTH,
};

/* Some rows of one sequence. With each KV head it makes a task. */
typedef struct piece {
    const step_sequence *sequence;
    uint32_t first_row, row_count, first_position;
    int32_t span;  /* WHOLE, or the only span of a decode that is split */
    uint32_t slot; /* if split: where its partials go */
} piece;

typedef struct thread_scratch {
    float *queries;           /* [queries][head_size] */
    float *scores;            /* [queries][SCORE_STRIDE] */
    float *partials, *totals; /* [queries][partial_size] */
} thread_scratch;

struct attention_workspace {
    uint32_t group, piece_rows, slot_capacity;
    size_t partial_size;
    piece *pieces, *splits; /* `splits` has the first piece of each split decode */
    uint32_t piece_count, split_count;
    float *slots; /* [slot_capacity][kv_heads][group][partial_size] */
    thread_scratch scratch[];
};

typedef struct attention_job {
    const tenon_device *device;
    const tenon_attention_args *args;
    uint32_t window; /* UINT32_MAX for none */
} attention_job;

typedef struct attention_task {
    const attention_job *job;
    const piece *piece;
    const thread_scratch *scratch;
    uint32_t kv_head, query_count;
} attention_task;

typedef struct range {
    uint32_t begin, end;
} range;

attention_workspace *attention_reserve(tenon_device *device)
{
    const tenon_shape *shape = &device->shape;
    const size_t head_size = device->requirements.head_size;
    attention_workspace *work =
        device_take(device, 1, sizeof *work + device->thread_count * sizeof(thread_scratch));
    if (!work)
        return NULL;
    work->group = shape->query_heads / shape->kv_heads;
    work->piece_rows = MAX(TASK_QUERIES / work->group, 1);
    work->partial_size = PARTIAL_VALUES + round_up(head_size, PANEL_WIDTH);
    work->slot_capacity = 2 * divide_up(shape->max_length, SPAN);
    work->pieces =
        device_take(device, (size_t)shape->max_rows + work->slot_capacity, sizeof(piece));
    work->splits = device_take(device, shape->max_sequences, sizeof(piece));
    work->slots = device_take(device, (size_t)work->slot_capacity * shape->query_heads,
                              work->partial_size * sizeof(float));

    const size_t queries = (size_t)work->piece_rows * work->group;
    for (uint32_t thread = 0; thread < device->thread_count; thread++)
        work->scratch[thread] = (thread_scratch){
            .queries = device_take(device, queries, head_size * sizeof(float)),
            .scores = device_take(device, queries, SCORE_STRIDE * sizeof(float)),
            .partials = device_take(device, queries, work->partial_size * sizeof(float)),
            .totals = device_take(device, queries, work->partial_size * sizeof(float)),
        };
    return work;
}

/* The most row-position pairs that a task should have, for the threads to end together. */
static uint64_t fair_share(const tenon_device *device)
{
    if (device->thread_count == 1)
        return UINT64_MAX;
    const cpu_step *step = device->step;
    uint64_t pairs = 0;
    for (uint32_t s = 0; s < step->sequence_count; s++)
        pairs += (uint64_t)step->sequences[s].row_count * step->sequences[s].length;
    return pairs * device->shape.kv_heads / device->thread_count / TASKS_PER_THREAD;
}

void attention_plan(const tenon_device *device)
{
    attention_workspace *work = device->attention;
    const uint64_t share = fair_share(device);
    uint32_t slot = 0;
    work->piece_count = work->split_count = 0;
    for (uint32_t s = 0; s < device->step->sequence_count; s++) {
        const step_sequence *sequence = &device->step->sequences[s];
        const uint32_t start = sequence->length - sequence->row_count;
        const uint32_t spans = divide_up(sequence->length, SPAN);
        if (sequence->row_count == 1 && spans > 1 && sequence->length > share &&
            slot + spans <= work->slot_capacity) {
            work->splits[work->split_count++] =
                (piece){sequence, sequence->first_row, 1, start, 0, slot};
            for (uint32_t span = 0; span < spans; span++)
                work->pieces[work->piece_count++] =
                    (piece){sequence, sequence->first_row, 1, start, (int32_t)span, slot++};
            continue;
        }
        /* Later rows see more, and the longest tasks should start first. */
        for (uint32_t end = sequence->row_count, count; end > 0; end -= count) {
            count = MIN(end, work->piece_rows);
            work->pieces[work->piece_count++] = (piece){
                sequence, sequence->first_row + end - count, count, start + end - count, WHOLE, 0};
        }
    }
}

/* What the rows at positions `first` to `last` see between them, within `limits`. */
static range visible(const attention_job *job, uint32_t first, uint32_t last, range limits)
{
    const uint32_t oldest = first >= job->window ? first - job->window + 1 : 0;
    const uint32_t begin = MIN(MAX(oldest, limits.begin), limits.end);
    return (range){begin, MAX(MIN(last + 1, limits.end), begin)};
}

static range visible_to_piece(const attention_task *task, range limits)
{
    const uint32_t first = task->piece->first_position;
    return visible(task->job, first, first + task->piece->row_count - 1, limits);
}

static size_t head_index(const attention_task *task, cache_side side)
{
    return cache_head_index(task->job->args->cache, task->job->args->layer, task->kv_head, side);
}

/* Positions that lie side by side in one tile. */
typedef struct run {
    const uint8_t *panel;
    uint32_t lane, count;
} run;

static size_t find_runs(const attention_task *task, range seen, run runs[SPAN])
{
    const uint32_t block_size = task->job->device->requirements.block_size;
    size_t run_count = 0;
    for (uint32_t position = seen.begin; position < seen.end;) {
        const size_t place = step_place(task->piece->sequence, position, block_size);
        const uint32_t lane = place % PANEL_WIDTH;
        const uint32_t adjacent = MIN(PANEL_WIDTH - lane, block_size - position % block_size);
        const uint32_t count = MIN(adjacent, seen.end - position);
        runs[run_count++] = (run){
            cache_panel(task->job->args->cache, head_index(task, CACHE_KEYS), place), lane, count};
        position += count;
    }
    return run_count;
}

/* Tiles lie far apart, where the processor would not look by itself. */
static void prefetch_panel(const uint8_t *panel, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
        __builtin_prefetch(panel + offset, 0, 2);
}

/* How many runs from the first give adjacent scores when their whole panels are multiplied. */
static uint32_t count_adjacent(const run *runs, size_t run_count)
{
    uint32_t count = 1;
    while (count < MIN(run_count, PANEL_BATCH) && runs[count - 1].count == PANEL_WIDTH &&
           runs[count].lane == 0)
        count++;
    return count;
}

static void score_keys(const attention_task *task, const run *runs, size_t run_count)
{
    const tenon_device *device = task->job->device;
    const tenon_cache *cache = task->job->args->cache;
    const uint8_t *panels[PANEL_BATCH];
    panel_product product = {
        .dtype = cache->dtype,
        .rows = task->query_count,
        .depth = device->requirements.head_size,
        .panels = panels,
        .step_bytes = number_bytes(cache->dtype, PANEL_WIDTH),
        .input = task->scratch->queries,
        .input_stride = device->requirements.head_size,
        .output = task->scratch->scores,
        .output_stride = SCORE_STRIDE,
    };
    for (size_t first = 0; first < run_count; first += product.panel_count) {
        product.panel_count = count_adjacent(runs + first, run_count - first);
        size_t count = 0;
        for (size_t i = 0; i < product.panel_count; i++) {
            const size_t next = first + product.panel_count + i; /* after the keys, the values */
            prefetch_panel(next < run_count ? runs[next].panel
                                            : runs[next - run_count].panel + cache->panel_bytes,
                           cache->panel_bytes);
            panels[i] = runs[first + i].panel;
            count += runs[first + i].count;
        }
        device->kernels->multiply(&product);
        /* The other lanes hold other blocks' tokens, and the next run overwrites their scores. */
        for (size_t query = 0; runs[first].lane > 0 && query < task->query_count; query++) {
            float *scores = product.output + query * SCORE_STRIDE;
            memmove(scores, scores + runs[first].lane, count * sizeof(float));
        }
        product.output += count;
    }
}

/* Turns scores into weights, with 0 for what a row must not see. */
static void weigh_scores(const attention_task *task, range seen, float *partials)
{
    const tenon_device *device = task->job->device;
    for (uint32_t query = 0; query < task->query_count; query++) {
        const uint32_t position = task->piece->first_position + query / device->attention->group;
        const range own = visible(task->job, position, position, seen);
        const size_t before = own.begin - seen.begin, count = own.end - own.begin;
        float *scores = task->scratch->scores + (size_t)query * SCORE_STRIDE + before;
        float *partial = partials + query * device->attention->partial_size;

        memset(scores - before, 0, before * sizeof(float));
        memset(scores + count, 0, (seen.end - own.end) * sizeof(float));
        const float maximum = count ? device->kernels->maximum(scores, count) : 0;
        partial[PARTIAL_MAXIMUM] = maximum;
        partial[PARTIAL_WEIGHT] =
            (float)device->kernels->exponentiate(scores, scores, maximum, 1, count);
    }
}

static void sum_values(const attention_task *task, const run *runs, size_t run_count,
                       float *partials)
{
    const tenon_device *device = task->job->device;
    const tenon_cache *cache = task->job->args->cache;
    const uint8_t *panels[MAX_HEAD_SIZE / PANEL_WIDTH];
    const size_t panel_step_bytes = number_bytes(cache->dtype, PANEL_WIDTH);
    panel_product product = {
        .dtype = cache->dtype,
        .rows = task->query_count,
        .panel_count = divide_up(device->requirements.head_size, PANEL_WIDTH),
        .panels = panels,
        .step_bytes = number_bytes(cache->dtype, device->requirements.head_size),
        .input = task->scratch->scores,
        .input_stride = SCORE_STRIDE,
        .output = partials + PARTIAL_VALUES,
        .output_stride = device->attention->partial_size,
    };
    for (size_t i = 0; i < run_count; i++) {
        if (i + 1 < run_count)
            prefetch_panel(runs[i + 1].panel + cache->panel_bytes, cache->panel_bytes);
        const uint8_t *values =
            runs[i].panel + cache->panel_bytes + runs[i].lane * product.step_bytes;
        for (size_t panel = 0; panel < product.panel_count; panel++)
            panels[panel] = values + panel * panel_step_bytes;
        product.depth = runs[i].count;
        device->kernels->multiply(&product);
        product.input += runs[i].count;
        product.accumulate = true;
    }
}

static void attend_span(const attention_task *task, uint32_t span, float *partials)
{
    const range seen = visible_to_piece(task, (range){span * SPAN, (span + 1) * SPAN});
    run runs[SPAN];
    const size_t run_count = find_runs(task, seen, runs);
    score_keys(task, runs, run_count);
    weigh_scores(task, seen, partials);
    sum_values(task, runs, run_count, partials);
}

static void clear_totals(const attention_task *task)
{
    const size_t size = task->job->device->attention->partial_size;
    for (size_t query = 0; query < task->query_count; query++)
        task->scratch->totals[query * size + PARTIAL_WEIGHT] = 0;
}

static void merge_into_totals(const attention_task *task, const float *partials)
{
    const tenon_device *device = task->job->device;
    const size_t size = device->attention->partial_size;
    for (size_t query = 0; query < task->query_count; query++) {
        float *total = task->scratch->totals + query * size;
        const float *partial = partials + query * size;
        if (partial[PARTIAL_WEIGHT] == 0)
            continue;
        if (total[PARTIAL_WEIGHT] == 0) {
            memcpy(total, partial, size * sizeof(float));
            continue;
        }
        const float maximum = MAX(total[PARTIAL_MAXIMUM], partial[PARTIAL_MAXIMUM]);
        const float kept = expf(total[PARTIAL_MAXIMUM] - maximum);
        const float added = expf(partial[PARTIAL_MAXIMUM] - maximum);
        total[PARTIAL_MAXIMUM] = maximum;
        total[PARTIAL_WEIGHT] = total[PARTIAL_WEIGHT] * kept + partial[PARTIAL_WEIGHT] * added;
        device->kernels->mix(total + PARTIAL_VALUES, total + PARTIAL_VALUES, kept,
                             partial + PARTIAL_VALUES, added, device->requirements.head_size);
    }
}

/* Where a query of the task lies in `activation`, which starts with the query heads. */
static float *query_in(const attention_task *task, const tenon_activation *activation, size_t query)
{
    const tenon_device *device = task->job->device;
    const size_t group = device->attention->group;
    return activation_row(activation, task->piece->first_row + query / group) +
           (task->kv_head * group + query % group) * device->requirements.head_size;
}

static void load_queries(const attention_task *task)
{
    const tenon_attention_args *args = task->job->args;
    const size_t size = task->job->device->requirements.head_size;
    const float scale = args->scale * args->cache->heads[head_index(task, CACHE_KEYS)].scale;
    for (size_t query = 0; query < task->query_count; query++)
        task->job->device->kernels->scale(task->scratch->queries + query * size,
                                          query_in(task, args->qkv, query), scale, size);
}

static void store_totals(const attention_task *task)
{
    const tenon_device *device = task->job->device;
    const tenon_attention_args *args = task->job->args;
    const float scale = args->cache->heads[head_index(task, CACHE_VALUES)].scale;
    for (size_t query = 0; query < task->query_count; query++) {
        const float *total = task->scratch->totals + query * device->attention->partial_size;
        device->kernels->scale(query_in(task, args->output, query), total + PARTIAL_VALUES,
                               scale / total[PARTIAL_WEIGHT], device->requirements.head_size);
    }
}

static attention_task make_task(const attention_job *job, const piece *pieces, uint32_t index,
                                uint32_t thread)
{
    const attention_workspace *work = job->device->attention;
    const uint32_t kv_heads = job->device->shape.kv_heads;
    const piece *own = &pieces[index / kv_heads];
    return (attention_task){job, own, &work->scratch[thread], index % kv_heads,
                            own->row_count * work->group};
}

static float *slot_partials(const attention_task *task, size_t slot)
{
    const attention_workspace *work = task->job->device->attention;
    const size_t head = slot * task->job->device->shape.kv_heads + task->kv_head;
    return work->slots + head * work->group * work->partial_size;
}

static void attend_piece(const void *argument, uint32_t index, uint32_t thread)
{
    const attention_job *job = argument;
    const attention_task task = make_task(job, job->device->attention->pieces, index, thread);
    load_queries(&task);
    if (task.piece->span != WHOLE) {
        attend_span(&task, (uint32_t)task.piece->span, slot_partials(&task, task.piece->slot));
        return;
    }
    const range seen = visible_to_piece(&task, (range){0, UINT32_MAX});
    clear_totals(&task);
    for (uint32_t span = seen.begin / SPAN; span < divide_up(seen.end, SPAN); span++) {
        attend_span(&task, span, task.scratch->partials);
        merge_into_totals(&task, task.scratch->partials);
    }
    store_totals(&task);
}

static void merge_split(const void *argument, uint32_t index, uint32_t thread)
{
    const attention_job *job = argument;
    const attention_task task = make_task(job, job->device->attention->splits, index, thread);
    clear_totals(&task);
    for (size_t span = 0; span < divide_up(task.piece->sequence->length, SPAN); span++)
        merge_into_totals(&task, slot_partials(&task, task.piece->slot + span));
    store_totals(&task);
}

tenon_status attention_run(tenon_device *device, const tenon_attention_args *args,
                           tenon_error *error)
{
    const tenon_shape *shape = &device->shape;
    TENON_TRY(cache_check_step(device, args->cache, args->layer, args->qkv, error));
    TENON_TRY(activation_check(args->output, "attention's output", device->step->row_count,
                               shape->query_heads * device->requirements.head_size, error));
    if (args->windowed && shape->window == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a windowed layer needs a window in the reserved shape");
    const attention_job job = {device, args, args->windowed ? shape->window : UINT32_MAX};
    pool_run(device->pool, attend_piece, &job, device->attention->piece_count * shape->kv_heads);
    pool_run(device->pool, merge_split, &job, device->attention->split_count * shape->kv_heads);
    return TENON_OK;
}
