/* Times the events of streamed replies, and sums them up. */
#ifndef TENON_CLI_BENCH_STREAM_TALLY_H
#define TENON_CLI_BENCH_STREAM_TALLY_H

#include "base/error.h"

#include <event2/buffer.h>

/* In seconds. Starts as {0}. */
typedef struct durations {
    double *values;
    size_t count, capacity;
} durations;

typedef enum latency_kind {
    LATENCY_FIRST_TOKEN,
    LATENCY_PER_TOKEN, /* each request's mean, after its first token */
    LATENCY_BETWEEN_TOKENS,
    LATENCY_END_TO_END,
    LATENCY_KIND_COUNT,
} latency_kind;

/* Starts as {0}. */
typedef struct load_totals {
    uint32_t completed, failed;
    uint32_t open_streams, most_open_streams; /* past their first token */
    uint64_t input_tokens, output_tokens;
    durations latencies[LATENCY_KIND_COUNT];
    tenon_error first_failure;
} load_totals;

void load_totals_free(load_totals *self);

/* One reply. Start with {.sent_at = now}. */
typedef struct stream_tally {
    double sent_at, first_at, last_at;
    uint32_t token_events;
    uint32_t prompt_tokens, completion_tokens; /* 0 unless the server reports its usage */
    bool is_finished;
    tenon_status failure;
    tenon_error cause;
} stream_tally;

/* Takes the whole lines out of `received`. */
void tally_read(stream_tally *self, struct evbuffer *received, load_totals *totals);
void tally_end(stream_tally *self, load_totals *totals);

#endif
