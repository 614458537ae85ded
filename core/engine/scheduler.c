#include "engine/scheduler.h"

#include "base/clock.h"

#include <sys/param.h>

#define TYPICAL_OUTPUT_WINDOW 32.0

enum {
    FIRST_TYPICAL_OUTPUT = 256,
    MAX_OVERTAKEN = 16, /* long prompts that admission looks past, which bounds its cost */
};

/* What is left of a step while it is being filled. */
typedef struct budget {
    uint32_t rows, outputs;
    uint32_t long_length; /* a prompt with more rows to go cannot finish in this step */
    uint32_t long_rows;   /* the part of `rows` that such prompts may take before all others */
} budget;

tenon_status scheduler_init(scheduler *self, const scheduler_args *args, tenon_error *error)
{
    *self = (scheduler){.args = *args, .typical_output = FIRST_TYPICAL_OUTPUT};
    TAILQ_INIT(&self->waiting);
    TAILQ_INIT(&self->running);
    TAILQ_INIT(&self->retired);
    TENON_TRY(block_pool_init(&self->slots, args->max_sequences, error));
    return block_manager_init(&self->blocks, &args->blocks, error);
}

void scheduler_destroy(scheduler *self)
{
    block_manager_destroy(&self->blocks);
    block_pool_destroy(&self->slots);
}

/* ---- Moving between the lists ---- */

void scheduler_add(scheduler *self, sequence *added)
{
    added->place = SEQUENCE_WAITING;
    TAILQ_INSERT_TAIL(&self->waiting, added, link);
    self->counts.waiting++;
}

static void leave_place(scheduler *self, sequence *leaving)
{
    if (leaving->place == SEQUENCE_RUNNING) {
        block_pool_release(&self->slots, leaving->slot, false);
        TAILQ_REMOVE(&self->running, leaving, link);
        self->counts.running--;
    } else {
        TAILQ_REMOVE(&self->waiting, leaving, link);
        self->counts.waiting--;
    }
}

static tenon_status admit(scheduler *self, sequence *admitted, block_quote quote,
                          tenon_error *error)
{
    leave_place(self, admitted);
    admitted->place = SEQUENCE_RUNNING;
    admitted->slot = block_pool_take(&self->slots);
    TAILQ_INSERT_TAIL(&self->running, admitted, link);
    self->counts.running++;

    if (!admitted->has_started) {
        admitted->has_started = true;
        admitted->started_at = clock_seconds();
        admitted->reused = quote.computed;
        self->counts.prompt_tokens += admitted->prompt_length;
        self->counts.reused_tokens += admitted->reused;
    }
    return block_manager_attach(&self->blocks, admitted, quote, error);
}

static tenon_status preempt(scheduler *self, sequence *victim, tenon_error *error)
{
    TENON_TRY(block_manager_evict(&self->blocks, victim, error));
    leave_place(self, victim);
    victim->place = SEQUENCE_WAITING;
    TAILQ_INSERT_HEAD(&self->waiting, victim, link);
    self->counts.waiting++;
    self->counts.preemptions++;
    self->counts.swaps += victim->swap_count > 0;
    return TENON_OK;
}

static void retire(scheduler *self, sequence *ended)
{
    const uint32_t generated = ended->length - ended->prompt_length;
    if (ended->may_stop_early && generated > 0)
        self->typical_output += (generated - self->typical_output) / TYPICAL_OUTPUT_WINDOW;

    block_manager_release(&self->blocks, ended);
    leave_place(self, ended);
    ended->place = SEQUENCE_RETIRED;
    TAILQ_INSERT_TAIL(&self->retired, ended, link);
}

void scheduler_end(scheduler *self, sequence *ended)
{
    ended->has_ended = true;
    if (ended->steps_in_flight == 0)
        retire(self, ended);
}

/* ---- Filling a step ---- */

/* Lengthens the chunk by up to `limit` rows, as far as its backlog and the budget allow. */
static void extend(chunk *part, uint32_t limit, budget *left)
{
    const sequence *owner = part->owner;
    const uint32_t end = part->start + part->row_count;
    const uint32_t without_logits = MAX(owner->next_output, end) - end;

    uint32_t rows = MIN(sequence_extent(owner) - end, MIN(limit, left->rows));
    rows = MIN(rows, without_logits + left->outputs);
    const uint32_t outputs = rows - MIN(rows, without_logits);

    part->row_count += rows;
    part->output_count += outputs;
    left->rows -= rows;
    left->outputs -= outputs;
}

static chunk *add_chunk(schedule *next, sequence *owner)
{
    chunk *part = &next->chunks[next->count++];
    *part = (chunk){.owner = owner, .start = owner->computed};
    return part;
}

static bool needs_block(const scheduler *self, const sequence *running)
{
    return running->computed == running->block_count * self->args.blocks.block_size &&
           sequence_backlog(running) > 0;
}

bool scheduler_must_drain(const scheduler *self)
{
    const uint32_t free_count = self->blocks.pool.free_count;
    if (self->steps_in_flight == 0 || free_count >= self->counts.running)
        return false;

    uint32_t wanted = 0;
    const sequence *running;
    TAILQ_FOREACH (running, &self->running, link)
        wanted += needs_block(self, running);
    return wanted > free_count;
}

/* The youngest give way, so the oldest always advances. */
static tenon_status add_decodes(scheduler *self, schedule *next, budget *left, tenon_error *error)
{
    sequence *running;
    TAILQ_FOREACH (running, &self->running, link) {
        if (sequence_backlog(running) != 1)
            continue;
        if (needs_block(self, running)) {
            while (self->blocks.pool.free_count == 0) {
                sequence *youngest = TAILQ_LAST(&self->running, sequence_list);
                TENON_TRY(preempt(self, youngest, error));
                if (youngest == running)
                    return TENON_OK;
            }
            block_manager_grow(&self->blocks, running);
        }
        extend(add_chunk(next, running), 1, left);
    }
    return TENON_OK;
}

static void add_prefill(schedule *next, sequence *owner, budget *left)
{
    chunk *part = add_chunk(next, owner);
    const bool is_long = sequence_backlog(owner) > left->long_length;
    extend(part, is_long ? left->long_rows : UINT32_MAX, left);
    if (is_long)
        left->long_rows -= part->row_count;
}

static void add_running_prefills(scheduler *self, schedule *next, budget *left)
{
    sequence *running;
    TAILQ_FOREACH (running, &self->running, link)
        if (sequence_backlog(running) > 1)
            add_prefill(next, running, left);
}

/* A sequence that may stop early is expected to go on for as long as others did, or as it has. */
static void forecast_sequence(scheduler *self, const sequence *member, uint32_t block_count,
                              uint32_t shared_count)
{
    uint32_t length = member->has_ended ? member->length : member->final_length - 1;
    if (member->may_stop_early) {
        const uint32_t generated = member->length - member->prompt_length;
        length = MIN(length, member->length + MAX(generated, (uint32_t)self->typical_output));
    }
    const uint32_t final_count = MAX(blocks_for(length, self->args.blocks.block_size), block_count);
    forecast_add(&self->forecast, block_count - shared_count, final_count - block_count);
}

static void forecast_running(scheduler *self)
{
    forecast_reset(&self->forecast, blocks_for(self->args.lookahead, self->args.blocks.block_size));
    const sequence *running;
    TAILQ_FOREACH (running, &self->running, link)
        forecast_sequence(self, running, running->block_count, running->shared_count);
}

/* Admitting a sequence only to preempt it later would waste its prefill. */
static bool has_room(scheduler *self, const sequence *candidate, block_quote quote)
{
    forecast_sequence(self, candidate, quote.total_count, quote.total_count - quote.taken_count);
    return self->counts.running == 0 ||
           quote.taken_count + forecast_peak(&self->forecast) <= self->blocks.pool.free_count;
}

static bool can_admit(const scheduler *self, const budget *left)
{
    return self->slots.free_count > 0 && left->rows > 0 && left->outputs > 0;
}

static tenon_status add_admissions(scheduler *self, schedule *next, budget *left,
                                   tenon_error *error)
{
    sequence *following = TAILQ_FIRST(&self->waiting);
    if (following && can_admit(self, left))
        forecast_running(self);

    uint32_t overtaken = 0;
    while (following && can_admit(self, left) && overtaken < MAX_OVERTAKEN) {
        sequence *candidate = following;
        following = TAILQ_NEXT(candidate, link);
        if (block_manager_awaits_donor(&self->blocks, candidate))
            continue;

        const block_quote quote = block_manager_quote(&self->blocks, candidate);
        const uint32_t backlog = candidate->length - quote.computed;
        if (!self->args.splits_prompts && backlog > left->rows)
            break;
        if (backlog > left->long_length && left->long_rows == 0) {
            overtaken++;
            continue;
        }
        if (!has_room(self, candidate, quote))
            break;

        TENON_TRY(admit(self, candidate, quote, error));
        add_prefill(next, candidate, left);
        next->chunks[next->count - 1].has_new_slot = true;
    }
    return TENON_OK;
}

/* Drops the chunks that got no rows, and moves the others' sequences on. */
static void commit(scheduler *self, schedule *next)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < next->count; i++) {
        const chunk part = next->chunks[i];
        if (part.row_count == 0)
            continue;
        part.owner->computed += part.row_count;
        part.owner->next_output += part.output_count;
        part.owner->steps_in_flight++;
        next->chunks[count++] = part;
    }
    next->count = count;
    self->steps_in_flight += count > 0;
}

tenon_status scheduler_plan(scheduler *self, schedule *next, tenon_error *error)
{
    const uint64_t earlier_preemptions = self->counts.preemptions;
    budget left = {.rows = self->args.max_rows, .outputs = self->args.max_outputs};
    next->count = 0;
    TENON_TRY(add_decodes(self, next, &left, error));

    const uint32_t first_prefill = next->count;
    left.long_length = left.rows;
    left.long_rows = (left.rows + 1) / 2;
    add_running_prefills(self, next, &left);
    if (self->counts.preemptions == earlier_preemptions)
        TENON_TRY(add_admissions(self, next, &left, error));

    /* What the short prompts left goes back to the long ones. */
    for (uint32_t i = first_prefill; i < next->count; i++)
        extend(&next->chunks[i], UINT32_MAX, &left);
    commit(self, next);
    return TENON_OK;
}

void scheduler_complete(scheduler *self, schedule *done)
{
    for (uint32_t i = 0; i < done->count; i++) {
        const chunk *part = &done->chunks[i];
        block_manager_publish(&self->blocks, part->owner, part->start + part->row_count);
        if (--part->owner->steps_in_flight == 0 && part->owner->has_ended)
            retire(self, part->owner);
    }
    done->count = 0;
    self->steps_in_flight--;
}
