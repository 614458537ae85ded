#include "checkpoint/kv_scales_tensors.h"

#include "base/dtype.h"
#include "base/log.h"

#include <inttypes.h>

#define REMEDY "make new scales with `tenon calibrate`, and pass them as --quantization-param-path"

/* Where a layer has several, the first wins. */
static const char *const suffixes[][KV_SIDE_COUNT] = {
    {"k_scale", "v_scale"},                         /* compressed-tensors, later AutoFP8 */
    {"attn.k_scale", "attn.v_scale"},               /* vLLM's own */
    {"k_proj.k_scale", "v_proj.v_scale"},           /* ModelOpt */
    {"qkv_proj.k_scale", "qkv_proj.v_scale"},       /* the same, on a fused projection */
    {"k_proj.output_scale", "v_proj.output_scale"}, /* early compressed-tensors, Quark */
    {"kv_scale", "kv_scale"},                       /* early AutoFP8 */
};

/* For attention that computes in FP8. Ours keeps Q and the probabilities wider. */
static const char *const needless_suffixes[] = {
    "q_scale", "attn.q_scale", "q_proj.output_scale", "prob_output_scale", "attn.prob_scale",
};

static const char *spell(const model_config *config, uint32_t layer, const char *suffix,
                         char name[KV_SCALE_NAME_CAPACITY])
{
    snprintf(name, KV_SCALE_NAME_CAPACITY, "%s.%u.self_attn.%s", config->names->layers, layer,
             suffix);
    return name;
}

void kv_scales_tensor_name(const model_config *config, kv_side side, uint32_t layer,
                           char name[KV_SCALE_NAME_CAPACITY])
{
    spell(config, layer, suffixes[0][side], name);
}

/* Claims the scale under all its names, and returns the one that wins, or NULL. */
static const tensor *claim_scale(tensor_set *tensors, const model_config *config, kv_side side,
                                 uint32_t layer)
{
    const tensor *winner = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++) {
        char name[KV_SCALE_NAME_CAPACITY];
        const tensor *found =
            tensor_set_claim(tensors, spell(config, layer, suffixes[i][side], name));
        winner = winner ? winner : found;
    }
    return winner;
}

bool kv_scales_claim_tensors(tensor_set *tensors, const model_config *config)
{
    bool has_any = false;
    for (uint32_t layer = 0; layer < config->layer_count; layer++) {
        char name[KV_SCALE_NAME_CAPACITY];
        for (size_t i = 0; i < ARRAY_LENGTH(needless_suffixes); i++)
            tensor_set_claim(tensors, spell(config, layer, needless_suffixes[i], name));
        for (kv_side side = 0; side < KV_SIDE_COUNT; side++)
            has_any |= claim_scale(tensors, config, side, layer) != NULL;
    }
    return has_any;
}

static tenon_status read_heads(const tensor *source, uint32_t kv_heads, float *heads,
                               tenon_error *error)
{
    if (source->dtype == TENON_DTYPE_NONE || dtype_is_fp8(source->dtype))
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "tensor %s has the type %s, not F32, F16 or BF16; " REMEDY, source->name,
                          source->type_name);
    const uint64_t count = source->bytes / dtype_bytes(source->dtype);
    if (count != 1 && count != kv_heads)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s has %" PRIu64 " scales, not one or one for each of the %u KV "
                          "heads; " REMEDY,
                          source->name, count, kv_heads);

    for (uint32_t head = 0; head < kv_heads; head++) {
        const double scale = dtype_load(source->dtype, source->data, count == 1 ? 0 : head);
        if (!kv_scale_is_valid(scale))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "tensor %s holds %g, but a scale is " KV_SCALE_FORM "; " REMEDY,
                              source->name, scale);
        heads[head] = (float)scale;
    }
    return TENON_OK;
}

tenon_status kv_scales_read_tensors(tensor_set *tensors, const model_config *config,
                                    kv_scales *scales, tenon_error *error)
{
    TENON_TRY(kv_scales_create(config, scales, error));
    uint32_t missing_count = 0;
    char first_missing[KV_SCALE_NAME_CAPACITY] = "";
    for (uint32_t layer = 0; layer < config->layer_count; layer++) {
        for (kv_side side = 0; side < KV_SIDE_COUNT; side++) {
            const tensor *found = claim_scale(tensors, config, side, layer);
            float *heads = kv_scales_of(scales, side, layer);
            if (found)
                TENON_TRY(read_heads(found, config->kv_heads, heads, error));
            else if (missing_count++ == 0)
                kv_scales_tensor_name(config, side, layer, first_missing);
        }
    }
    if (missing_count)
        log_write(TENON_LOG_WARNING,
                  "the checkpoint lacks %u of its %u KV scales, the first being %s, so those are "
                  "1: " REMEDY,
                  missing_count, KV_SIDE_COUNT * config->layer_count, first_missing);
    return TENON_OK;
}
