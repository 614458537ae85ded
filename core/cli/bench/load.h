/* The synthetic requests of the engine's benchmarks. */
#ifndef TENON_CLI_BENCH_LOAD_H
#define TENON_CLI_BENCH_LOAD_H

#include "base/error.h"
#include "base/random.h"

#include <tenon/tenon.h>

typedef struct bench_load {
    uint32_t input_length, output_length;
    float temperature;
    random_stream draws; /* go on from one batch to the next, so no two prompts start alike */

    /* Counted as events arrive. */
    uint64_t first_tokens, later_tokens;
    uint64_t later_context; /* the tokens that the later ones attended to, summed */
    tenon_status failure;
    tenon_error failure_cause;
} bench_load;

/* Random prompts, each of which gets exactly output_length tokens. */
tenon_status bench_load_add(bench_load *load, tenon_engine *engine, uint32_t count,
                            tenon_error *error);
/* Also fails if a request did, since its missing tokens would flatter the result. */
tenon_status bench_load_step(bench_load *load, tenon_engine *engine, tenon_error *error);

/* The backend, the cache and the work done, as lines for people. */
void bench_print_engine(tenon_engine *engine);

#endif
