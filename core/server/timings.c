#include "server/timings.h"

#include <math.h>

const double *histogram_bounds(histogram_id id)
{
    static const double token_seconds[HISTOGRAM_MAX_BOUNDS] = {
        0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.075, 0.1, 0.15,    0.2,
        0.3,   0.4,    0.5,   0.75,   1,    2.5,   5,     10,   20,    80,  INFINITY};
    static const double request_seconds[HISTOGRAM_MAX_BOUNDS] = {
        0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.1, 0.25, 0.5, 0.75, 1,    2.5,
        5,     7.5,   10,   20,   30,   40,   60,  120,  240, 480,  1920, INFINITY};
    static const double tokens[HISTOGRAM_MAX_BOUNDS] = {
        1,    2,    5,     10,    20,    50,     100,    200,    500,     1000,
        2000, 5000, 10000, 20000, 50000, 100000, 200000, 500000, INFINITY};
    switch (id) {
    case HISTOGRAM_BETWEEN_TOKENS:
    case HISTOGRAM_PER_OUTPUT_TOKEN:
        return token_seconds;
    case HISTOGRAM_PROMPT_TOKENS:
    case HISTOGRAM_GENERATED_TOKENS:
    case HISTOGRAM_STEP_TOKENS:
        return tokens;
    default:
        return request_seconds;
    }
}

static void observe(request_timings *self, histogram_id id, double value)
{
    const double *bounds = histogram_bounds(id);
    size_t bucket = 0;
    while (value > bounds[bucket])
        bucket++;
    self->histograms[id].counts[bucket]++;
    self->histograms[id].sum += value;
}

static void observe_end(request_timings *self, double arrived_at, const choice *member,
                        const notice *entry)
{
    const tenon_event *end = &entry->event;
    self->finished[end->finish]++;
    if (end->finish != TENON_FINISH_STOP && end->finish != TENON_FINISH_LENGTH)
        return;

    const uint32_t generated = member->generated_count;
    const double started_at = entry->time - end->running_seconds;
    const double first_token_at = generated > 0 ? member->first_token_at : entry->time;
    const double decoding = entry->time - first_token_at;
    observe(self, HISTOGRAM_END_TO_END, entry->time - arrived_at);
    observe(self, HISTOGRAM_QUEUE, started_at - arrived_at);
    observe(self, HISTOGRAM_PREFILL, fmax(first_token_at - started_at, 0));
    observe(self, HISTOGRAM_DECODE, decoding);
    observe(self, HISTOGRAM_INFERENCE, end->running_seconds);
    if (generated > 1)
        observe(self, HISTOGRAM_PER_OUTPUT_TOKEN, decoding / (generated - 1));
    observe(self, HISTOGRAM_PROMPT_TOKENS, end->position - generated);
    observe(self, HISTOGRAM_GENERATED_TOKENS, generated);
}

void timings_observe(request_timings *self, double arrived_at, choice *member, const notice *entry)
{
    if (entry->event.kind == TENON_EVENT_END)
        observe_end(self, arrived_at, member, entry);
    if (entry->event.kind != TENON_EVENT_TOKEN)
        return;
    if (member->generated_count == 0) {
        member->first_token_at = entry->time;
        observe(self, HISTOGRAM_FIRST_TOKEN, entry->time - arrived_at);
    } else {
        observe(self, HISTOGRAM_BETWEEN_TOKENS, entry->time - member->last_token_at);
    }
    member->last_token_at = entry->time;
}

void timings_observe_step(request_timings *self, uint32_t row_count)
{
    observe(self, HISTOGRAM_STEP_TOKENS, row_count);
}
