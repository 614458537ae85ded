#include "cli/bench/load.h"

#include <inttypes.h>
#include <stdlib.h>

static void count_event(void *context, const tenon_event *event)
{
    bench_load *load = context;
    if (event->finish == TENON_FINISH_ERROR)
        load->failure = TENON_FAIL(&load->failure_cause, TENON_ERROR_INVALID, "%s", event->message);
    if (event->kind != TENON_EVENT_TOKEN)
        return;

    if (event->position == load->input_length) {
        load->first_tokens++;
    } else {
        load->later_tokens++;
        load->later_context += event->position;
    }
}

tenon_status bench_load_add(bench_load *load, tenon_engine *engine, uint32_t count,
                            tenon_error *error)
{
    int32_t *prompt = calloc(load->input_length, sizeof *prompt);
    if (!prompt)
        return FAIL_NO_MEMORY(error, "a prompt");
    const tenon_request request = {
        .size = sizeof request,
        .on_event = count_event,
        .context = load,
        .prompt = prompt,
        .prompt_length = load->input_length,
        .n = 1,
        .max_tokens = load->output_length,
        .ignore_eos = true,
        .repetition_penalty = 1,
        .temperature = load->temperature,
        .top_p = 1,
    };

    const uint32_t vocab_size = tenon_engine_describe(engine)->vocab_size;
    tenon_status status = TENON_OK;
    for (uint32_t added = 0; added < count && status == TENON_OK; added++) {
        for (uint32_t i = 0; i < load->input_length; i++)
            prompt[i] = (int32_t)random_below(&load->draws, vocab_size);
        status = tenon_engine_add(engine, &request, NULL, error);
    }
    free(prompt);
    return status == TENON_ERROR_INVALID ? TENON_ERROR_SETTING : status;
}

tenon_status bench_load_step(bench_load *load, tenon_engine *engine, tenon_error *error)
{
    TENON_TRY(tenon_engine_step(engine, error));
    if (load->failure != TENON_OK)
        *error = load->failure_cause;
    return load->failure;
}

void bench_print_engine(tenon_engine *engine)
{
    const tenon_engine_info *info = tenon_engine_describe(engine);
    tenon_statistics statistics = {.size = sizeof statistics};
    tenon_engine_statistics(engine, &statistics);
    printf("Backend              %s on %s, in %s\n", info->backend, info->device, info->dtype);
    printf("Cache                %u blocks of %u tokens in %s\n", info->block_count,
           info->block_size, info->kv_cache_dtype);
    printf("Steps                %" PRIu64 " (%" PRIu64 " replayed from %u graphs)\n",
           statistics.steps, statistics.graph_replays, statistics.graphs);
    printf("Preemptions          %" PRIu64 "\n", statistics.preemptions);
    printf("Prefix hits          %" PRIu64 " tokens\n", statistics.prefix_hit_tokens);
}
