#include "cli/engine_report.h"

#include <math.h>

json_object *report_number(double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.9g", value);
    return isfinite(value) ? json_object_new_double_s(value, text) : NULL;
}

void report_add_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, json_object_new_uint64(count));
}

void report_add_backend(json_object *object, const tenon_engine *engine)
{
    const tenon_engine_info *info = tenon_engine_describe(engine);
    json_object_object_add(object, "backend", json_object_new_string(info->backend));
    json_object_object_add(object, "kv_cache_dtype", json_object_new_string(info->kv_cache_dtype));
}

void report_add_statistics(json_object *object, tenon_engine *engine)
{
    const tenon_engine_info *info = tenon_engine_describe(engine);
    report_add_backend(object, engine);
    json_object_object_add(object, "device", json_object_new_string(info->device));
    json_object_object_add(object, "dtype", json_object_new_string(info->dtype));
    report_add_count(object, "max_model_len", info->max_model_len);
    report_add_count(object, "block_size", info->block_size);
    report_add_count(object, "blocks", info->block_count);
    report_add_count(object, "weight_memory_bytes", info->weight_memory_bytes);

    tenon_statistics statistics = {.size = sizeof statistics};
    tenon_engine_statistics(engine, &statistics);
    report_add_count(object, "blocks_free", statistics.blocks_free);
    report_add_count(object, "blocks_used", statistics.blocks_used);
    report_add_count(object, "running", statistics.running);
    report_add_count(object, "waiting", statistics.waiting);
    report_add_count(object, "steps", statistics.steps);
    report_add_count(object, "graphs", statistics.graphs);
    report_add_count(object, "graph_replays", statistics.graph_replays);
    report_add_count(object, "preemptions", statistics.preemptions);
    report_add_count(object, "swaps", statistics.swaps);
    report_add_count(object, "prompt_tokens", statistics.prompt_tokens);
    report_add_count(object, "prefix_hit_tokens", statistics.prefix_hit_tokens);
    report_add_count(object, "computed_tokens", statistics.computed_tokens);
    report_add_count(object, "generated_tokens", statistics.generated_tokens);
    report_add_count(object, "saturated_values", statistics.saturated_values);
}

void report_print(json_object *object, FILE *stream)
{
    const int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    fprintf(stream, "%s\n", json_object_to_json_string_ext(object, style));
    json_object_put(object);
}
