/* One walk over the model runs twice: first to list the tensors, and then to write them. */
#include "cli/scales/quantize_weights.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "base/log.h"
#include "checkpoint/kv_scales_tensors.h"
#include "checkpoint/safetensors_header.h"
#include "checkpoint/stored_module.h"
#include "cli/progress.h"
#include "model/layout.h"

#include <inttypes.h>

enum {
    NAME_CAPACITY = MODULE_NAME_CAPACITY + 16,
};

typedef struct weight_walk {
    const model_config *config;
    checkpoint *source;
    const kv_scales *kv_scales;
    draft *output;
    safetensors_header *header;
    FILE *stream; /* NULL while listing */
    uint64_t written_bytes;
    double reported_at;
} weight_walk;

static tenon_status count_written(weight_walk *self, uint64_t bytes, tenon_error *error)
{
    TENON_TRY(draft_check(self->output, error));
    self->written_bytes += bytes;
    if (progress_is_due(&self->reported_at))
        log_write(TENON_LOG_INFO, "%" PRIu64 "%% written",
                  100 * self->written_bytes / self->header->data_bytes);
    return TENON_OK;
}

static tenon_status emit(weight_walk *self, const tensor *next, tenon_error *error)
{
    if (!self->stream)
        return safetensors_header_add(self->header, next, error);
    fwrite(next->data, 1, next->bytes, self->stream);
    return count_written(self, next->bytes, error);
}

static const char *scale_type_name(tenon_dtype dtype)
{
    if (dtype == TENON_DTYPE_FLOAT32)
        return "F32";
    return dtype == TENON_DTYPE_FLOAT16 ? "F16" : "BF16";
}

/* [count][1]..., in the model's dtype, since transformers would round them to that. */
static tenon_status emit_scales(weight_walk *self, const char *name, const float *scales,
                                uint32_t count, uint32_t rank, tenon_error *error)
{
    const tenon_dtype dtype = self->config->dtype;
    const tensor entry = {
        .name = name,
        .type_name = scale_type_name(dtype),
        .rank = rank,
        .shape = {count, 1, 1},
        .bytes = count * dtype_bytes(dtype),
    };
    if (!self->stream)
        return emit(self, &entry, error);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t code = dtype_encode(dtype, dtype_round_up(dtype, scales[i]));
        fwrite(&code, dtype_bytes(dtype), 1, self->stream);
    }
    return count_written(self, entry.bytes, error);
}

static const char *spell(const checkpoint_module *module, const char *suffix,
                         char name[NAME_CAPACITY])
{
    snprintf(name, NAME_CAPACITY, "%s.%s", module->name, suffix);
    return name;
}

static tenon_status emit_copy(weight_walk *self, const checkpoint_module *module,
                              const char *suffix, tenon_error *error)
{
    const stored_module stored =
        stored_module_locate(checkpoint_tensors(self->source), module, &self->config->quantization);
    char name[NAME_CAPACITY];
    tensor copy = stored_module_claim(&stored, suffix);
    copy.name = spell(module, suffix, name);
    const tenon_status status = emit(self, &copy, error);
    tensor_evict(&copy);
    return status;
}

/* `part` stays empty while listing. The caller releases it. */
static tenon_status emit_quantized(weight_walk *self, const checkpoint_module *module,
                                   host_part *part, tenon_error *error)
{
    tenon_status status = TENON_OK;
    if (self->stream) {
        status = checkpoint_read(self->source, module, part, error);
        if (status == TENON_OK)
            status = host_part_quantize(part, self->config->dtype, error);
    }
    if (status != TENON_OK) {
        error_prefix(error, "%s", module->name);
        return status;
    }

    char name[NAME_CAPACITY];
    const tensor weight = {
        .name = spell(module, "weight", name),
        .type_name = "F8_E4M3",
        .rank = 2,
        .shape = {module->rows, module->columns},
        .data = part->part.data,
        .bytes = (uint64_t)module->rows * module->columns,
    };
    TENON_TRY(emit(self, &weight, error));
    return emit_scales(self, spell(module, "weight_scale", name), part->part.scales, module->rows,
                       2, error);
}

static tenon_status emit_module(weight_walk *self, const checkpoint_module *module,
                                tenon_error *error)
{
    host_part part = {0};
    const tenon_status status = module->kind == MODULE_PROJECTION
                                    ? emit_quantized(self, module, &part, error)
                                    : emit_copy(self, module, "weight", error);
    host_part_release(&part);
    TENON_TRY(status);
    return module->has_bias ? emit_copy(self, module, "bias", error) : TENON_OK;
}

static tenon_status walk(weight_walk *self, tenon_error *error)
{
    const model_config *config = self->config;
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        for (uint32_t i = 0; i < layout_module_count(&layout); i++) {
            const checkpoint_module module = layout_module(config, index, i);
            TENON_TRY(emit_module(self, &module, error));
        }
    }
    for (uint32_t layer = 0; layer < self->kv_scales->layer_count; layer++) {
        for (kv_side side = 0; side < KV_SIDE_COUNT; side++) {
            char name[KV_SCALE_NAME_CAPACITY];
            kv_scales_tensor_name(config, side, layer, name);
            TENON_TRY(emit_scales(self, name, kv_scales_of(self->kv_scales, side, layer),
                                  config->kv_heads, 3, error));
        }
    }
    return TENON_OK;
}

static tenon_status list_and_write(weight_walk *self, tenon_error *error)
{
    TENON_TRY(safetensors_header_create(self->header, error));
    TENON_TRY(walk(self, error));
    TENON_TRY(draft_open_file(self->output, "model.safetensors", &self->stream, error));
    log_write(TENON_LOG_INFO, "writing %.1f MB of weights", (double)self->header->data_bytes / 1e6);
    TENON_TRY(safetensors_header_write(self->header, self->stream, error));
    TENON_TRY(walk(self, error));
    return draft_close_file(self->output, error);
}

tenon_status quantize_weights(const model_config *config, checkpoint *source,
                              const kv_scales *scales, draft *output, tenon_error *error)
{
    safetensors_header header = {0};
    weight_walk self = {
        .config = config,
        .source = source,
        .kv_scales = scales,
        .output = output,
        .header = &header,
        .reported_at = clock_seconds(),
    };
    const tenon_status status = list_and_write(&self, error);
    safetensors_header_destroy(&header);
    return status;
}
