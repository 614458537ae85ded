#include "checkpoint/checkpoint.h"

#include "checkpoint/dummy_weights.h"
#include "checkpoint/float_rows.h"
#include "checkpoint/format.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct checkpoint {
    tensor_set *tensors; /* NULL for dummy weights */
    quantization_config quantization;
    dummy_weights dummy;
};

/* Tensors that are no weights. */
static const char *const harmless_patterns[] = {
    /* Tables and masks that follow from config.json. */
    "*.rotary_emb.*",
    "*.attn.bias",
    "*.attn.masked_bias",
    /* compressed-tensors may save these beside the cache's scales, which are symmetric. */
    "*.self_attn.[qkv]_zero_point",
    "*.self_attn.[qkv]_proj.output_zero_point",
};

tenon_status checkpoint_open(const char *folder, load_format format, const model_config *config,
                             checkpoint **opened, tenon_error *error)
{
    tensor_set *tensors = NULL;
    TENON_TRY(tensor_set_open(folder, format, &tensors, error));
    *opened = calloc(1, sizeof **opened);
    if (!*opened) {
        tensor_set_close(tensors);
        return FAIL_NO_MEMORY(error, "the checkpoint");
    }
    (*opened)->tensors = tensors;
    (*opened)->quantization = config->quantization;
    return TENON_OK;
}

tenon_status checkpoint_open_dummy(const model_config *config, tenon_dtype dtype,
                                   checkpoint **opened, tenon_error *error)
{
    dummy_weights dummy;
    TENON_TRY(dummy_weights_create(config, dtype, &dummy, error));
    *opened = calloc(1, sizeof **opened);
    if (!*opened) {
        dummy_weights_destroy(&dummy);
        return FAIL_NO_MEMORY(error, "the checkpoint");
    }
    (*opened)->dummy = dummy;
    return TENON_OK;
}

void checkpoint_close(checkpoint *self)
{
    if (!self)
        return;
    tensor_set_close(self->tensors);
    dummy_weights_destroy(&self->dummy);
    free(self);
}

tensor_set *checkpoint_tensors(checkpoint *self)
{
    return self->tensors;
}

/* The plugin was chosen for the formats that config.json declares, so no other may follow. */
static tenon_status choose_format(const stored_module *stored, const weight_format **format,
                                  tenon_error *error)
{
    const quantization_config *declared = stored->quantization;
    const tensor plain = stored_module_claim(stored, "weight");
    if (plain.data) {
        const bool is_fp8 = tensor_has_type(&plain, "F8_E4M3") && declared->has_fp8;
        *format = is_fp8 && !declared->while_loading ? &format_fp8 : &format_wide;
        return TENON_OK;
    }
    const tensor qweight = stored_module_claim(stored, "qweight");
    const tensor packed = stored_module_claim(stored, "weight_packed");
    if (qweight.data && declared->method == METHOD_GPTQ)
        *format = &format_gptq;
    else if (qweight.data && declared->method == METHOD_AWQ)
        *format = &format_awq;
    else if (packed.data && declared->method == METHOD_COMPRESSED_TENSORS && declared->has_integers)
        *format = &format_packed;
    else if (qweight.data || packed.data)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s holds packed integers, but \"quantization_config\" declares "
                          "no such format; use the config.json that belongs to these weights",
                          qweight.data ? qweight.name : packed.name);
    else
        *format = &format_wide;
    return TENON_OK;
}

static tenon_status find_module(checkpoint *self, const checkpoint_module *module,
                                stored_module *stored, const weight_format **format,
                                tenon_error *error)
{
    *stored = stored_module_locate(self->tensors, module, &self->quantization);
    TENON_TRY(choose_format(stored, format, error));
    TENON_TRY((*format)->find(stored, error));
    if (!module->has_bias)
        return TENON_OK;
    TENON_TRY(stored_module_need(stored, "bias", ANY_FLOAT, &stored->bias, error));
    return tensor_expect_vector(&stored->bias, module_bias_count(module), error);
}

/* Versions of transformers disagree on what a tied head of its own means, so we do not guess. */
static tenon_status check_tied_copy(stored_module stored, tenon_error *error)
{
    const tensor *weight = &stored.weight;
    stored.name = stored.module->tied_name;
    const tensor copy = stored_module_claim(&stored, "weight");
    if (!copy.data || copy.data == weight->data)
        return TENON_OK;
    const bool equal = copy.dtype == weight->dtype && copy.bytes == weight->bytes &&
                       memcmp(copy.data, weight->data, weight->bytes) == 0;
    tensor_evict(&copy);
    if (!equal)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "config.json ties %s to %s, but they differ; set "
                          "\"tie_word_embeddings\" to false to use both",
                          copy.name, weight->name);
    return TENON_OK;
}

tenon_status checkpoint_check(checkpoint *self, const checkpoint_module *module, tenon_error *error)
{
    if (!self->tensors)
        return TENON_OK;
    stored_module stored;
    const weight_format *format = NULL;
    TENON_TRY(find_module(self, module, &stored, &format, error));
    return module->tied_name ? check_tied_copy(stored, error) : TENON_OK;
}

static bool is_harmless(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(harmless_patterns); i++)
        if (fnmatch(harmless_patterns[i], name, 0) == 0)
            return true;
    return false;
}

tenon_status checkpoint_check_leftovers(checkpoint *self, tenon_error *error)
{
    if (!self->tensors)
        return TENON_OK;
    for (const tensor *next; (next = tensor_set_claim_leftover(self->tensors));) {
        if (!is_harmless(next->name))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "tensor %.200s has no place in the model that config.json describes, "
                              "which would run wrongly without it; use the config.json that "
                              "belongs to these weights, or remove the tensor",
                              next->name);
    }
    return TENON_OK;
}

static tenon_status read_stored(checkpoint *self, const checkpoint_module *module, host_part *part,
                                tenon_error *error)
{
    stored_module stored;
    const weight_format *format = NULL;
    TENON_TRY(find_module(self, module, &stored, &format, error));
    tensor_prefetch(&stored.weight);
    *part = (host_part){
        .part = {.size = sizeof part->part,
                 .dtype = stored.dtype,
                 .rows = module->rows,
                 .scale_rows = stored.scale_rows,
                 .scale_columns = stored.scale_columns},
        .columns = module->columns,
        .mapped = stored.weight,
    };
    if (module->has_bias) {
        float *bias = malloc(module_bias_count(module) * sizeof *bias);
        if (!bias)
            return FAIL_NO_MEMORY(error, "a bias");
        floats_widen(stored.bias.dtype, stored.bias.data, module_bias_count(module), bias);
        part->part.bias = bias;
    }
    TENON_TRY(format->convert(&stored, part, error));

    if (self->quantization.while_loading && module_is_quantized(module, &self->quantization))
        return host_part_quantize(part, TENON_DTYPE_FLOAT32, error);
    /* A router is small, and a rounded input could send a row to other experts. */
    if (format != &format_wide && module->kind != MODULE_PROJECTION && module->kind != MODULE_HEAD)
        return host_part_widen(part, error);
    return TENON_OK;
}

tenon_status checkpoint_read(checkpoint *self, const checkpoint_module *module, host_part *part,
                             tenon_error *error)
{
    *part = (host_part){0};
    const tenon_status status = self->tensors
                                    ? read_stored(self, module, part, error)
                                    : dummy_weights_next(&self->dummy, module, part, error);
    if (status != TENON_OK)
        host_part_release(part);
    return status;
}
