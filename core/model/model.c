#include "model/state.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "base/log.h"
#include "model/needs.h"
#include "ranks/group.h"

#include <stdlib.h>

/* The KV scales come first, since they claim tensors that would otherwise be left over. */
static tenon_status check_source(model *self, const model_load_args *args, checkpoint *source,
                                 tenon_error *error)
{
    const kv_scales_sources sources = {
        .path = args->kv_scales_path,
        .folder = args->folder,
        .tensors = checkpoint_tensors(source),
    };
    TENON_TRY(kv_scales_load(&self->config, &sources, args->shape->requirements->cache_dtype,
                             &self->kv_scales, error));
    if (self->kv_scales.key_offsets &&
        !(args->shape->requirements->features & TENON_FEATURE_KEY_OFFSETS))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%s has key offsets that were not seen when the backend was chosen, "
                          "since it changed or memory was short: start again",
                          args->kv_scales_path);
    const tenon_status status = layout_check(&self->config, source, error);
    if (status != TENON_OK)
        error_prefix(error, "%s", args->folder);
    return status;
}

static tenon_status prepare_weight(model *self, checkpoint *source, uint32_t index,
                                   tenon_error *error)
{
    const weight_layout layout = layout_at(&self->config, index);
    if (layout.part_count == 0 || self->weights[index])
        return TENON_OK;

    const uint32_t count = layout_module_count(&layout);
    host_part *parts = calloc(count, sizeof *parts);
    const tenon_weight_part **part_list = calloc(count, sizeof(tenon_weight_part *));
    tenon_status status = parts && part_list ? TENON_OK : FAIL_NO_MEMORY(error, "a weight");
    checkpoint_module module = layout.parts[0];
    for (uint32_t i = 0; i < count && status == TENON_OK; i++) {
        module = layout_module(&self->config, index, i);
        part_list[i] = &parts[i].part;
        status = checkpoint_read(source, &module, &parts[i], error);
    }
    const tenon_weight_args args = {
        .size = sizeof args,
        .role = layout.role,
        .columns = module.columns,
        .part_count = layout.part_count,
        .parts = part_list,
        .expert_count = layout.expert_count,
    };
    const weight_split split = {layout.split,
                                layout.split == SPLIT_FFN_UP ? self->weights[index + 1] : NULL};
    if (status == TENON_OK)
        status =
            group_prepare(self->backend, self->device, &args, split, &self->weights[index], error);

    for (uint32_t i = 0; parts && i < count; i++)
        host_part_release(&parts[i]);
    free(part_list);
    free(parts);
    if (status != TENON_OK)
        error_prefix(error, "loading %s", module.name);
    return status;
}

static tenon_status prepare_weights(model *self, checkpoint *source, tenon_error *error)
{
    for (uint32_t index = 0; index < layout_count(&self->config); index++) {
        if (group_is_behind(self->backend) && layout_at(&self->config, index).split == SPLIT_FFN_UP)
            TENON_TRY(prepare_weight(self, source, index + 1, error)); /* see weight_split */
        TENON_TRY(prepare_weight(self, source, index, error));
    }
    return TENON_OK;
}

static tenon_status load_weights(model *self, const model_load_args *args, tenon_error *error)
{
    const model_config *config = &self->config;
    self->weights = calloc(layout_count(config), sizeof(tenon_weight *));
    if (!self->weights)
        return FAIL_NO_MEMORY(error, "the list of weights");

    checkpoint *source = NULL;
    const tenon_dtype dtype = args->shape->requirements->model_dtype;
    TENON_TRY(args->format == LOAD_FORMAT_DUMMY
                  ? checkpoint_open_dummy(config, dtype, &source, error)
                  : checkpoint_open(args->folder, args->format, config, &source, error));
    tenon_status status = check_source(self, args, source, error);
    if (status == TENON_OK)
        status = prepare_weights(self, source, error);
    checkpoint_close(source);
    return status;
}

static tenon_status create_rows(model *self, uint32_t rows, uint32_t width, rank_split split,
                                tenon_activation **activation, tenon_error *error)
{
    const tenon_activation_args args = {
        .size = sizeof args,
        .rows = rows,
        .width = width,
        .is_logits = split == SPLIT_VOCABULARY,
    };
    return group_create_activation(self->backend, self->device, &args, split, activation, error);
}

tenon_status model_create_activations(model *self, const tenon_shape *shape, tenon_error *error)
{
    const model_config *config = &self->config;
    const uint32_t rows = shape->max_rows, hidden = config->hidden_size;
    const uint32_t queries = config->query_heads * config->head_size;
    const uint32_t keys = config->kv_heads * config->head_size;
    TENON_TRY(create_rows(self, rows, hidden, SPLIT_NONE, &self->residual, error));
    TENON_TRY(create_rows(self, rows, queries + 2 * keys, SPLIT_QKV, &self->qkv, error));
    TENON_TRY(create_rows(self, rows, queries, SPLIT_ATTENDED, &self->attended, error));
    TENON_TRY(create_rows(self, rows, hidden, SPLIT_NONE, &self->attention_delta, error));
    TENON_TRY(create_rows(self, rows, hidden, SPLIT_NONE, &self->ffn_delta, error));
    return create_rows(self, shape->max_outputs, config->vocab_size, SPLIT_VOCABULARY,
                       &self->logits, error);
}

tenon_status model_load(const model_load_args *args, model **loaded, tenon_error *error)
{
    const double start = clock_seconds();
    *loaded = NULL;
    model *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY(error, "the model");
    self->config = *args->config;
    self->backend = args->backend;
    self->device = args->device;

    const tenon_status status = load_weights(self, args, error);
    if (status != TENON_OK) {
        model_free(self);
        return status;
    }
    const tenon_dtype quantized = self->config.quantization.dtype;
    log_write(TENON_LOG_INFO, "loaded %s, %.1f million %sparameters in %s%s%s, in %.2f s",
              self->config.architecture, (double)model_parameter_count(&self->config) / 1e6,
              args->format == LOAD_FORMAT_DUMMY ? "random " : "",
              quantized ? dtype_name(quantized) : "", quantized ? " and " : "",
              dtype_name(args->shape->requirements->model_dtype), clock_seconds() - start);
    *loaded = self;
    return TENON_OK;
}

void model_free(model *self)
{
    if (!self)
        return;
    tenon_activation *const activations[] = {
        self->residual,        self->qkv,       self->attended,
        self->attention_delta, self->ffn_delta, self->logits,
    };
    for (size_t i = 0; i < sizeof activations / sizeof(tenon_activation *); i++)
        self->backend->device->activation_destroy(self->device, activations[i]);
    for (uint32_t index = 0; self->weights && index < layout_count(&self->config); index++)
        self->backend->gemm->release(self->device, self->weights[index]);
    free(self->weights);
    kv_scales_destroy(&self->kv_scales);
    free(self);
}

tenon_cache_args model_cache_args(const model *self, uint32_t block_count)
{
    return (tenon_cache_args){
        .size = sizeof(tenon_cache_args),
        .layer_count = self->config.layer_count,
        .block_count = block_count,
        .key_scales = self->kv_scales.sides[KV_KEYS],
        .value_scales = self->kv_scales.sides[KV_VALUES],
        .key_offsets = self->kv_scales.key_offsets,
    };
}

tenon_activation *model_logits(const model *self)
{
    return self->logits;
}
