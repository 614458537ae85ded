#include "plan.h"

#include "carver.h"
#include "counts.h"

#include <stdlib.h>
#include <string.h>

/* Few enough sizes that their graphs are soon all captured, and little enough padding. */
static uint32_t pad_rows(uint32_t rows, uint32_t most)
{
    const uint32_t unit = rows <= 2 ? 1 : rows <= 4 ? 4 : rows <= 256 ? 8 : rows <= 1024 ? 32 : 128;
    return smaller(round_up(rows, unit), most);
}

/* The output head waits on memory below 64 rows, so padding there is free. */
static uint32_t pad_outputs(uint32_t outputs, uint32_t most)
{
    return smaller(outputs <= 1 ? outputs : round_up(outputs, outputs <= 8 ? 8 : 64), most);
}

static uint32_t view_count(const plan_limits *limits)
{
    return limits->window ? VIEW_COUNT : 1;
}

static uint32_t first_visible(const plan_limits *limits, uint32_t view, uint32_t length)
{
    return view == VIEW_WINDOWED && length > limits->window ? length - limits->window : 0;
}

static uint32_t pages_seen(const plan_limits *limits, uint32_t view, uint32_t length)
{
    return divide_up(length, PAGE_TOKENS) - first_visible(limits, view, length) / PAGE_TOKENS;
}

static plan_lists carve_lists(const plan_limits *limits, uint32_t rows, carver *from)
{
    const size_t sequences = smaller(rows, limits->max_sequences);
    const size_t items = (size_t)rows * limits->group / limits->prefill_queries + sequences;
    plan_lists lists = {0};
    lists.item_count = carve(from, 1, sizeof(uint32_t));
    lists.rows = carve(from, rows, sizeof(step_row));
    lists.output_rows = carve(from, rows, sizeof(uint32_t));
    lists.items = carve(from, items, sizeof(prefill_item));
    for (uint32_t view = 0; view < view_count(limits); view++) {
        lists.views[view].lanes = carve(from, limits->lane_count, sizeof(decode_lane));
        lists.views[view].splits = carve(from, limits->lane_count, sizeof(decode_split));
        lists.views[view].segments =
            carve(from, limits->lane_count + sequences + 1, sizeof(decode_segment));
    }
    lists.pages = carve(from, 0, sizeof(uint32_t));
    return lists;
}

plan_lists plan_locate(const plan_limits *limits, uint32_t padded_rows, uint8_t *buffer)
{
    return carve_lists(limits, padded_rows, &(carver){.buffer = buffer, .alignment = 16});
}

static size_t plan_bytes(const plan_limits *limits, uint32_t padded_rows, size_t pages)
{
    carver counter = {.alignment = 16};
    carve_lists(limits, padded_rows, &counter);
    return counter.used + pages * sizeof(uint32_t);
}

size_t plan_most_bytes(const plan_limits *limits)
{
    size_t pages = divide_up(limits->max_length, PAGE_TOKENS);
    if (limits->window)
        pages += smaller(limits->window, limits->max_length) / PAGE_TOKENS + 2;
    return plan_bytes(limits, limits->max_rows, pages * limits->max_sequences);
}

uint64_t plan_key(const plan_size *size)
{
    return (uint64_t)size->rows << 32 | (uint64_t)size->outputs << 2 |
           (uint64_t)size->has_decodes << 1 | size->has_prefills;
}

static tenon_status check_rows(const plan_limits *limits, const tenon_batch *batch, uint32_t rows,
                               tenon_error *error)
{
    for (uint32_t row = 0; row < rows; row++) {
        const int32_t token = batch->tokens[row];
        if (token >= 0 ? (uint32_t)token >= limits->vocab_size
                       : (uint32_t)(-1 - token) >= limits->slot_count)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "row %u has token %d, which is in neither the vocabulary nor a slot",
                              row, token);
    }
    if (batch->output_count > smaller(rows, limits->max_outputs))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a step of %u rows cannot have %u outputs",
                          rows, batch->output_count);
    for (uint32_t i = 0; i < batch->output_count; i++)
        if (batch->output_rows[i] >= rows)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "output row %u is beyond the step's %u",
                              batch->output_rows[i], rows);
    return TENON_OK;
}

tenon_status plan_measure(const plan_limits *limits, const tenon_batch *batch,
                          plan_summary *summary, tenon_error *error)
{
    if (batch->sequence_count == 0 || batch->sequence_count > limits->max_sequences)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a step has 1 to %u sequences, not %u",
                          limits->max_sequences, batch->sequence_count);

    plan_size size = {0};
    uint32_t rows = 0;
    size_t pages = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        const uint32_t count = batch->row_counts[s], length = batch->lengths[s];
        if (count == 0 || count > length || length > limits->max_length ||
            count > limits->max_rows - rows)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "sequence %u, with %u rows of %u tokens, exceeds the reserved shape",
                              s, count, length);
        rows += count;
        size.has_decodes |= count == 1;
        size.has_prefills |= count > 1;
        for (uint32_t view = 0; view < (count == 1 ? view_count(limits) : 1); view++)
            pages += pages_seen(limits, view, length);
    }
    TENON_TRY(check_rows(limits, batch, rows, error));

    size.rows = pad_rows(rows, limits->max_rows);
    size.outputs = pad_outputs(batch->output_count, smaller(size.rows, limits->max_outputs));
    *summary = (plan_summary){.size = size, .bytes = plan_bytes(limits, size.rows, pages)};
    return TENON_OK;
}

typedef struct writer {
    const plan_limits *limits;
    const tenon_batch *batch;
    plan_lists lists;
    uint32_t page_count, item_count, highest_block;
} writer;

static uint32_t page_of(const writer *w, uint32_t sequence, uint32_t index)
{
    const uint32_t per_block = w->limits->block_size / PAGE_TOKENS;
    return w->batch->blocks[sequence][index / per_block] * per_block + index % per_block;
}

/* This is most of a large step's planning, so it avoids dividing. */
static void append_pages(writer *w, uint32_t sequence, uint32_t first, uint32_t count)
{
    const uint32_t per_block = w->limits->block_size / PAGE_TOKENS;
    const uint32_t *block = w->batch->blocks[sequence] + first / per_block;
    uint32_t *pages = w->lists.pages + w->page_count;
    uint32_t within = first % per_block, highest = w->highest_block;
    for (uint32_t i = 0; i < count; i++) {
        pages[i] = *block * per_block + within;
        highest = larger(highest, *block);
        if (++within == per_block) {
            within = 0;
            block++;
        }
    }
    w->page_count += count;
    w->highest_block = highest;
}

static void write_rows(writer *w, const plan_size *size)
{
    const tenon_batch *batch = w->batch;
    uint32_t row = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++)
        for (uint32_t at = batch->lengths[s] - batch->row_counts[s]; at < batch->lengths[s]; at++) {
            w->lists.rows[row] =
                (step_row){batch->tokens[row], at, page_of(w, s, at / PAGE_TOKENS)};
            row++;
        }
    for (; row < size->rows; row++)
        w->lists.rows[row] = (step_row){.page = NO_INDEX};
    for (uint32_t i = 0; i < size->outputs; i++)
        w->lists.output_rows[i] = i < batch->output_count ? batch->output_rows[i] : NO_INDEX;
}

/* Deals consecutive pages to lanes, `share` each and one more to the first `extra`. */
typedef struct dealer {
    decode_lane *lane; /* the one being filled */
    decode_segment *segments;
    decode_split *split; /* the next unused */
    uint32_t share, extra, room;
    uint32_t next_page, segment_count, partial_count;
} dealer;

static void deal_sequence(dealer *d, decode_segment whole)
{
    const uint32_t first_segment = d->segment_count;
    for (uint32_t left = whole.page_count; left > 0;) {
        if (d->room == 0) {
            d->lane += d->lane->page_count != 0;
            d->room = d->share + (d->extra != 0);
            d->extra -= d->extra != 0;
            *d->lane = (decode_lane){.first_page = d->next_page, .first_segment = d->segment_count};
        }
        decode_segment segment = whole;
        segment.page_count = smaller(left, d->room);
        segment.skipped = left == whole.page_count ? whole.skipped : 0;
        segment.is_last = left == segment.page_count;
        segment.present = segment.is_last ? whole.present : PAGE_TOKENS;
        segment.partial = segment.page_count == whole.page_count ? NO_INDEX : d->partial_count++;
        d->segments[d->segment_count++] = segment;
        d->lane->segment_count++;
        d->lane->page_count += segment.page_count;
        d->next_page += segment.page_count;
        d->room -= segment.page_count;
        left -= segment.page_count;
    }
    const uint32_t pieces = d->segment_count - first_segment;
    if (pieces > 1)
        *d->split++ = (decode_split){whole.row, d->partial_count - pieces, pieces};
}

static void write_decodes(writer *w, uint32_t view)
{
    const plan_limits *limits = w->limits;
    const tenon_batch *batch = w->batch;
    uint32_t pages = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++)
        pages += batch->row_counts[s] == 1 ? pages_seen(limits, view, batch->lengths[s]) : 0;

    const uint32_t lanes = larger(smaller(limits->lane_count, pages), 1);
    dealer d = {
        .lane = w->lists.views[view].lanes,
        .segments = w->lists.views[view].segments,
        .split = w->lists.views[view].splits,
        .share = pages / lanes,
        .extra = pages % lanes,
        .next_page = w->page_count,
    };
    memset(d.lane, 0, limits->lane_count * sizeof *d.lane);
    memset(d.split, 0, limits->lane_count * sizeof *d.split);
    for (uint32_t s = 0, row = 0; s < batch->sequence_count; row += batch->row_counts[s++]) {
        if (batch->row_counts[s] != 1)
            continue;
        const uint32_t length = batch->lengths[s], first = first_visible(limits, view, length);
        const decode_segment whole = {
            .row = row,
            .page_count = pages_seen(limits, view, length),
            .position = length - 1,
            .skipped = first % PAGE_TOKENS,
            .present = (length - 1) % PAGE_TOKENS + 1,
        };
        append_pages(w, s, first / PAGE_TOKENS, whole.page_count);
        deal_sequence(&d, whole);
    }
}

typedef struct item_order {
    uint32_t group;
    bool is_falling;
} item_order;

static int by_length(const void *a, const void *b, void *context)
{
    const item_order *order = context;
    const prefill_item *x = order->is_falling ? b : a, *y = order->is_falling ? a : b;
    const uint32_t x_end = x->first_position + x->query_end / order->group;
    const uint32_t y_end = y->first_position + y->query_end / order->group;
    return (x_end > y_end) - (x_end < y_end);
}

/* Where the run of prefills that starts with sequence `first` ends. */
static uint32_t end_of_run(const writer *w, uint32_t first)
{
    const tenon_batch *batch = w->batch;
    const uint64_t limit = w->limits->prefill_run_tokens;
    uint64_t tokens = 0;
    for (uint32_t s = first; s < batch->sequence_count; s++) {
        if (batch->row_counts[s] == 1)
            continue;
        if (limit && tokens && tokens + batch->lengths[s] > limit)
            return s;
        tokens += batch->lengths[s];
    }
    return batch->sequence_count;
}

static void append_items(writer *w, uint32_t sequence, uint32_t first_row)
{
    const uint32_t rows = w->batch->row_counts[sequence], length = w->batch->lengths[sequence];
    const uint32_t queries = rows * w->limits->group;
    for (uint32_t first = 0; first < queries; first += w->limits->prefill_queries)
        w->lists.items[w->item_count++] = (prefill_item){
            .first_query = first,
            .query_end = smaller(first + w->limits->prefill_queries, queries),
            .first_row = first_row,
            .first_position = length - rows,
            .first_page = w->page_count,
        };
    append_pages(w, sequence, 0, divide_up(length, PAGE_TOKENS));
}

/* The last run's items get shorter, and each run before goes the other way than the next. With no
 * jump in length, dealing them out back and forth gives all blocks equal work. */
static void write_prefills(writer *w)
{
    const tenon_batch *batch = w->batch;
    item_order order = {.group = w->limits->group};
    for (uint32_t s = 0; s < batch->sequence_count; s = end_of_run(w, s))
        order.is_falling = !order.is_falling;

    for (uint32_t s = 0, row = 0; s < batch->sequence_count; order.is_falling = !order.is_falling) {
        const uint32_t first = w->item_count;
        for (const uint32_t end = end_of_run(w, s); s < end; row += batch->row_counts[s++])
            if (batch->row_counts[s] > 1)
                append_items(w, s, row);
        qsort_r(w->lists.items + first, w->item_count - first, sizeof(prefill_item), by_length,
                &order);
    }
    *w->lists.item_count = w->item_count;
}

void plan_write(const plan_limits *limits, const tenon_batch *batch, plan_summary *summary,
                uint8_t *buffer)
{
    writer w = {limits, batch, plan_locate(limits, summary->size.rows, buffer), 0, 0, 0};
    write_rows(&w, &summary->size);
    for (uint32_t view = 0; view < view_count(limits); view++)
        write_decodes(&w, view);
    write_prefills(&w);
    summary->block_bound = w.highest_block + 1;
}
