/* KV scales, from a file of either form or from a checkpoint's tensors. */
#include "folder.h"

#include "checkpoint/kv_scales_file.h"

#include <stdlib.h>
#include <string.h>

static const model_config *small_model(void)
{
    static const char text[] = "{\"model_type\": \"llama\", \"num_hidden_layers\": 2, "
                               "\"num_attention_heads\": 4, \"num_key_value_heads\": 2, "
                               "\"hidden_size\": 8, \"intermediate_size\": 8, \"vocab_size\": 8}";
    static model_config config;
    if (!config.layer_count) {
        tenon_error error;
        fuzz_file("config.json", (fuzz_input){(const uint8_t *)text, strlen(text)});
        PROMISE(model_config_read(fuzz_scratch(), &config, &error) == TENON_OK);
    }
    return &config;
}

static void check_values(const kv_scales *scales)
{
    const uint32_t count = scales->layer_count * scales->kv_heads;
    for (uint32_t i = 0; i < count; i++)
        for (kv_side side = KV_KEYS; side < KV_SIDE_COUNT; side++)
            PROMISE(scales->sides[side][i] >= 1e-30F && scales->sides[side][i] <= 1e30F);
    for (uint32_t i = 0; scales->key_offsets && i < count * scales->head_size; i++)
        PROMISE(scales->key_offsets[i] >= -1e30F && scales->key_offsets[i] <= 1e30F);
}

/* What was accepted can be written, and then reads the same. */
static void check_round_trip(const kv_scales *scales)
{
    const char *path = fuzz_file("written.json", (fuzz_input){0});
    FILE *file = fopen(path, "w");
    PROMISE(file);
    kv_scales_write_file(scales, small_model(), file);
    PROMISE(fclose(file) == 0);

    kv_scales again = {0};
    tenon_error error;
    PROMISE(kv_scales_read_file(path, small_model(), &again, &error) == TENON_OK);
    for (uint32_t i = 0; i < scales->layer_count * scales->kv_heads; i++)
        for (kv_side side = KV_KEYS; side < KV_SIDE_COUNT; side++)
            PROMISE(again.sides[side][i] == scales->sides[side][i]);
    kv_scales_destroy(&again);
}

bool fuzz_scales(fuzz_input input)
{
    const model_config *config = small_model();
    const fuzz_input file = fuzz_part(input, "scales.json");
    kv_scales_sources sources = {.folder = fuzz_scratch()};
    tenon_error error = {""};
    if (file.bytes) {
        sources.path = fuzz_file("scales.json", file);
    } else {
        fuzz_safetensors_file(input);
        if (tensor_set_open(sources.folder, LOAD_FORMAT_AUTO, &sources.tensors, &error) != TENON_OK)
            return false;
    }

    kv_scales scales;
    const tenon_status status =
        kv_scales_load(config, &sources, TENON_DTYPE_FP8_E4M3FN, &scales, &error);
    const bool has_scales = fuzz_succeeded(status, &error) && scales.layer_count;
    if (has_scales && sources.path)
        PROMISE(kv_scales_file_has_key_offsets(sources.path) == (scales.key_offsets != NULL));
    if (has_scales) {
        check_values(&scales);
        check_round_trip(&scales);
    }
    kv_scales_destroy(&scales);
    tensor_set_close(sources.tensors);
    return has_scales;
}
