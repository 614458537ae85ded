/* Sends random prompts to a server, as many at once and as often as the plan says. */
#ifndef TENON_CLI_BENCH_REMOTE_LOAD_H
#define TENON_CLI_BENCH_REMOTE_LOAD_H

#include "cli/bench/remote_server.h"
#include "cli/bench/stream_tally.h"

typedef struct load_plan {
    const char *endpoint, *model;
    uint32_t num_prompts, input_len, output_len;
    uint32_t vocab_size;      /* prompts are ids below it; 0 makes them words */
    uint32_t max_concurrency; /* 0: no limit */
    double request_rate;      /* a second, at random times; NaN: all at once */
    double temperature;
    bool ignore_eos;
    int64_t seed;
} load_plan;

bool load_plan_is_chat(const load_plan *plan);

/* Returns when all have ended. A request that fails is only counted. */
tenon_status remote_load_run(const remote_server *server, const load_plan *plan,
                             load_totals *totals, tenon_error *error);

#endif
