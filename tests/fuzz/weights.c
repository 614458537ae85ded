/* Weight files: alone, as shards, and with a config.json as far as the parts that a plugin gets. */
#include "folder.h"

#include "checkpoint/kv_scales.h"
#include "model/layout.h"

static void check_part(const host_part *read)
{
    const tenon_weight_part *part = &read->part;
    fuzz_touch(part->data, part->rows * part->row_bytes);
    if (part->scales)
        fuzz_touch(part->scales, host_part_scale_count(read) * sizeof(float));
    if (part->zeros)
        fuzz_touch(part->zeros, host_part_scale_count(read));
    for (uint32_t column = 0; part->column_order && column < read->columns; column++)
        PROMISE(part->column_order[column] < read->columns);
}

static tenon_status read_modules(const model_config *config, checkpoint *source, tenon_error *error)
{
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        for (uint32_t i = 0; i < layout_module_count(&layout); i++) {
            const checkpoint_module module = layout_module(config, index, i);
            host_part part;
            TENON_TRY(checkpoint_read(source, &module, &part, error));
            check_part(&part);
            host_part_release(&part);
        }
    }
    return TENON_OK;
}

static tenon_status load_model(const char *folder, tenon_error *error)
{
    model_config config;
    checkpoint *source = NULL;
    TENON_TRY(model_config_read(folder, &config, error));
    TENON_TRY(checkpoint_open(folder, LOAD_FORMAT_AUTO, &config, &source, error));
    const kv_scales_sources sources = {.folder = folder, .tensors = checkpoint_tensors(source)};
    kv_scales scales = {0};
    tenon_status status = kv_scales_load(&config, &sources, TENON_DTYPE_FP8_E4M3FN, &scales, error);
    kv_scales_destroy(&scales);
    if (status == TENON_OK)
        status = layout_check(&config, source, error);
    if (status == TENON_OK)
        status = read_modules(&config, source, error);
    checkpoint_close(source);
    return status;
}

static tenon_status list_tensors(const char *folder, tenon_error *error)
{
    tensor_set *set = NULL;
    TENON_TRY(tensor_set_open(folder, LOAD_FORMAT_AUTO, &set, error));
    for (const tensor *next; (next = tensor_set_claim_leftover(set));) {
        PROMISE(next->bytes ==
                tensor_element_count(next) * tensor_type_find(next->type_name)->bytes);
        fuzz_touch(next->data, next->bytes);
    }
    tensor_set_close(set);
    return TENON_OK;
}

static bool read_folder(fuzz_input input, const char *const *names)
{
    const char *folder = fuzz_folder(input, names);
    tenon_error error = {""};
    return fuzz_succeeded(fuzz_part(input, "config.json").bytes ? load_model(folder, &error)
                                                                : list_tensors(folder, &error),
                          &error);
}

bool fuzz_safetensors(fuzz_input input)
{
    fuzz_safetensors_file(input);
    return read_folder(
        input, (const char *[]){"config.json", "model.safetensors.index.json", "a", "b", NULL});
}

bool fuzz_torch(fuzz_input input)
{
    return read_folder(input, (const char *[]){"config.json", "pytorch_model.bin", NULL});
}
