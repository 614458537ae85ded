/* The distributions that /metrics reports. Each choice counts as one request, as in vLLM. */
#ifndef TENON_SERVER_TIMINGS_H
#define TENON_SERVER_TIMINGS_H

#include "server/answer.h"
#include "server/journal.h"

#define HISTOGRAM_MAX_BOUNDS 24

typedef enum histogram_id {
    HISTOGRAM_FIRST_TOKEN,
    HISTOGRAM_BETWEEN_TOKENS,
    HISTOGRAM_PER_OUTPUT_TOKEN,
    HISTOGRAM_END_TO_END,
    HISTOGRAM_QUEUE,
    HISTOGRAM_PREFILL,
    HISTOGRAM_DECODE,
    HISTOGRAM_INFERENCE,
    HISTOGRAM_PROMPT_TOKENS,
    HISTOGRAM_GENERATED_TOKENS,
    HISTOGRAM_STEP_TOKENS,
    HISTOGRAM_COUNT,
} histogram_id;

typedef struct histogram {
    uint64_t counts[HISTOGRAM_MAX_BOUNDS]; /* of the values above the bound before */
    double sum;
} histogram;

/* Starts as {0}. */
typedef struct request_timings {
    histogram histograms[HISTOGRAM_COUNT];
    uint64_t finished[TENON_FINISH_ERROR + 1];
} request_timings;

/* Ascending, and the last is infinity. */
const double *histogram_bounds(histogram_id id);

/* Before the event is recorded in its choice, whose times this keeps. */
void timings_observe(request_timings *self, double arrived_at, choice *member, const notice *entry);
void timings_observe_step(request_timings *self, uint32_t row_count);

#endif
