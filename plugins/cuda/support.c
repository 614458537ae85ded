#include "support.h"

#include "kernels/params.h"
#include "variant.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t known_features =
    TENON_FEATURE_SLIDING_WINDOW | TENON_FEATURE_HEAD_NORM | TENON_FEATURE_FP8_WEIGHTS |
    TENON_FEATURE_INTEGER_WEIGHTS | TENON_FEATURE_ROUTED_FFN | TENON_FEATURE_SHARED_EXPERT |
    TENON_FEATURE_LAYER_NORM | TENON_FEATURE_LEARNED_POSITIONS | TENON_FEATURE_UNGATED_FFN |
    TENON_FEATURE_KEY_OFFSETS | TENON_FEATURE_RANKS;

uint32_t parse_capability(const char *text)
{
    char *end = NULL;
    if (!text || !isdigit((unsigned char)text[0]))
        return 0;
    const unsigned long major = strtoul(text, &end, 10);
    if (major > 99 || end[0] != '.' || !isdigit((unsigned char)end[1]) || end[2] != '\0')
        return 0;
    return (uint32_t)major * 10 + (uint32_t)(end[1] - '0');
}

uint32_t usable_capability(const tenon_host *host, const tenon_device_info *device)
{
    const uint32_t own = parse_capability(device->architecture);
    const uint32_t cap = parse_capability(host->option(host->context, "max_capability"));
    return cap != 0 && cap < own ? cap : own;
}

static bool is_half(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT16 || dtype == TENON_DTYPE_BFLOAT16;
}

static bool has_head_size(uint32_t head_size)
{
    char module[32];
    snprintf(module, sizeof module, "attention_%u", head_size);
    for (size_t i = 0; i < variant.image_count; i++)
        if (strcmp(variant.images[i].module, module) == 0)
            return true;
    return false;
}

#define REFUSE(verdict, ...)                                                                       \
    (snprintf((verdict)->reason, sizeof(verdict)->reason, __VA_ARGS__), false)

static bool fits_device(const tenon_device_info *device, tenon_verdict *verdict)
{
    if (strcmp(device->kind, "cuda") != 0)
        return REFUSE(verdict, "drives NVIDIA GPUs only");
    const uint32_t capability = parse_capability(device->architecture);
    if (capability == 0)
        return REFUSE(verdict, "'%s' is no compute capability; write one such as 8.9",
                      device->architecture);
    if (capability < variant.lowest_capability || capability > variant.highest_capability)
        return REFUSE(verdict, "needs compute capability %u.%u%s, and this GPU has %s",
                      variant.lowest_capability / 10, variant.lowest_capability % 10,
                      variant.highest_capability == UINT32_MAX ? " or later" : " exactly",
                      device->architecture);
    return true;
}

static bool fits_model(const tenon_requirements *needs, tenon_verdict *verdict)
{
    if (!is_half(needs->model_dtype))
        return REFUSE(verdict, "computes in 16 bits; set dtype to float16 or bfloat16");
    if (!is_half(needs->cache_dtype) && needs->cache_dtype != TENON_DTYPE_FP8_E4M3FN &&
        needs->cache_dtype != TENON_DTYPE_FP8_E5M2)
        return REFUSE(verdict, "has no such cache type; set kv_cache_dtype to float16, bfloat16, "
                               "fp8_e4m3fn or fp8_e5m2");
    if (needs->head_size != 0 && !has_head_size(needs->head_size))
        return REFUSE(verdict, "has heads of size 64, 80, 96, 128 and 256, not %u",
                      needs->head_size);
    if (needs->block_size % PAGE_TOKENS != 0)
        return REFUSE(verdict, "needs a block_size that is a multiple of %d, not %u", PAGE_TOKENS,
                      needs->block_size);

    if (needs->features & ~known_features)
        return REFUSE(verdict, "lacks a feature of a later release");
    return true;
}

tenon_status device_supports(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error)
{
    (void)error;
    verdict->support = TENON_SUPPORT_UNSUPPORTED;
    if (!fits_device(device, verdict) || !fits_model(requirements, verdict))
        return TENON_OK;

    const uint32_t capability = usable_capability(host, device);
    const bool uses_fp8 = !is_half(requirements->cache_dtype) ||
                          (requirements->features & TENON_FEATURE_FP8_WEIGHTS) != 0;
    const bool emulates = uses_fp8 && capability < CAPABILITY_ADA;
    verdict->support = emulates ? TENON_SUPPORT_EMULATED : TENON_SUPPORT_NATIVE;
    verdict->priority = variant.priority;
    verdict->block_size = requirements->block_size ? requirements->block_size : PAGE_TOKENS;
    snprintf(verdict->reason, sizeof verdict->reason, "%s",
             emulates ? "sm_80 code; FP8 is stored in 8 bits and widened on chip"
             : capability < CAPABILITY_ADA                    ? "sm_80 code"
             : variant.lowest_capability == CAPABILITY_HOPPER ? "sm_90a code"
             : capability == CAPABILITY_ADA                   ? "sm_89 code"
                                                              : "sm_89 code, compiled from PTX");
    if (capability == CAPABILITY_HOPPER && variant.lowest_capability != CAPABILITY_HOPPER)
        snprintf(verdict->warning, sizeof verdict->warning,
                 "%s leaves Hopper's own instructions unused; install cuda-sm90 for this GPU",
                 variant.name);
    return TENON_OK;
}
