/* config.json and its companions, and what is worked out from them before a weight is read. */
#include "folder.h"

#include "checkpoint/generation_config.h"
#include "model/layout.h"
#include "model/needs.h"

#include <math.h>

static void check_config(const model_config *config)
{
    PROMISE(config->layer_count >= 1 && config->layer_count <= MODEL_MAX_LAYERS);
    PROMISE(config->head_size >= 1 && config->head_size <= MODEL_MAX_HEAD_SIZE);
    PROMISE(config->kv_heads >= 1 && config->query_heads % config->kv_heads == 0);
    PROMISE(config->max_length >= 1 && config->max_length <= MODEL_MAX_LENGTH);
    PROMISE(config->experts.per_row <= config->experts.count);
    PROMISE(isfinite(config->norm_epsilon) && isfinite(config->rope_scale));
    for (uint32_t i = 0; i < config->head_size / 2; i++)
        PROMISE(isfinite(config->rope_frequencies[i]));
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        for (uint32_t i = 0; i < layout.part_count; i++)
            PROMISE(layout.parts[i].rows > 0 && layout.parts[i].columns > 0);
    }
    PROMISE(model_parameter_count(config) > 0);
}

static void check_generation(const generation_config *config, uint32_t vocab_size)
{
    for (uint32_t i = 0; i < config->eos_count; i++)
        PROMISE(config->eos_tokens[i] >= 0 && (uint32_t)config->eos_tokens[i] < vocab_size);
    PROMISE(isfinite(config->temperature) && config->temperature >= 0);
    PROMISE(isfinite(config->repetition_penalty) && config->repetition_penalty > 0);
    PROMISE(config->top_p >= 0 && config->top_p <= 1 && config->min_p >= 0 && config->min_p <= 1);
}

bool fuzz_model_config(fuzz_input input)
{
    const char *folder = fuzz_folder(
        input, (const char *[]){"config.json", "generation_config.json", "quantize_config.json",
                                "quant_config.json", "hf_quant_config.json", NULL});
    tenon_error error = {""};
    model_config config;
    if (!fuzz_succeeded(model_config_read(folder, &config, &error), &error))
        return false;
    check_config(&config);

    generation_config generation;
    const tenon_status status =
        generation_config_read(folder, config.vocab_size, &generation, &error);
    if (status == TENON_OK)
        check_generation(&generation, config.vocab_size);
    return fuzz_succeeded(status, &error);
}
