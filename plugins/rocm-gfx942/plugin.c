/* Which GPUs are there, and what the plugin can do on one. */
#include "kernels/params.h"
#include "objects.h"
#include "roll_call.h"
#include "runtime.h"
#include "tables.h"

#include <string.h>

static tenon_status count_devices(int *count, tenon_error *error)
{
    TENON_TRY(hip_open(error));
    const hipError_t result = hip.hipGetDeviceCount(count);
    if (result == hipErrorNoDevice)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "the HIP runtime sees no GPU; it needs the amdgpu driver, and access to "
                          "/dev/kfd and /dev/dri");
    return hip_check(result, "count the GPUs", error);
}

static tenon_status describe(tenon_device_info *info, tenon_error *error)
{
    hipDeviceProp_t properties;
    HIP_TRY(hipGetDeviceProperties(&properties, (int)info->index), "describe the GPU");
    if (properties.name[0])
        snprintf(info->name, sizeof info->name, "%.127s", properties.name);
    /* Such as "gfx942:sramecc+:xnack-". The code objects run with either setting of both. */
    snprintf(info->architecture, sizeof info->architecture, "%.*s",
             (int)strcspn(properties.gcnArchName, ":"), properties.gcnArchName);
    info->memory_bytes = properties.totalGlobalMem;

    int version = 0;
    HIP_TRY(hipRuntimeGetVersion(&version), "read the runtime's version");
    if (version / 10000000 < LEAST_HIP_MAJOR)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "the HIP runtime is version %d.%d; install ROCm %d or later",
                          version / 10000000, version / 100000 % 100, LEAST_HIP_MAJOR);
    return TENON_OK;
}

tenon_status device_probe(const tenon_host *host, tenon_device_found *found, void *context,
                          tenon_error *error)
{
    (void)host;
    /* Instinct cards are accelerators on the bus, so a desktop's Radeon does not count. */
    const gpu_vendor amd = {
        .unknown = {.size = sizeof(tenon_device_info), .kind = "rocm", .name = "AMD GPU"},
        .pci_vendor = 0x1002,
        .pci_class = PCI_CLASS_ACCELERATOR,
        .visibility = (const char *const[]){"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                            "CUDA_VISIBLE_DEVICES", NULL},
        .count = count_devices,
        .describe = describe,
    };
    return roll_call(&amd, found, context, error);
}

static bool has_head_size(uint32_t size)
{
#define MATCHES(known) size == (known) ||
    return HEAD_SIZES(MATCHES) size == 0;
}

static bool is_16_bit(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT16 || dtype == TENON_DTYPE_BFLOAT16;
}

/* NULL if there is none. */
static const char *objection(const tenon_device_info *device, const tenon_requirements *needs)
{
    const uint64_t features =
        TENON_FEATURE_FP8_WEIGHTS | TENON_FEATURE_INTEGER_WEIGHTS | TENON_FEATURE_ROUTED_FFN |
        TENON_FEATURE_SHARED_EXPERT | TENON_FEATURE_UNGATED_FFN | TENON_FEATURE_SLIDING_WINDOW |
        TENON_FEATURE_HEAD_NORM | TENON_FEATURE_LAYER_NORM | TENON_FEATURE_LEARNED_POSITIONS |
        TENON_FEATURE_KEY_OFFSETS | TENON_FEATURE_RANKS;
    if (strcmp(device->kind, "rocm") != 0)
        return "drives AMD GPUs only";
    if (strcmp(device->architecture, "gfx942") != 0)
        return "has code for gfx942 (MI300) only";
    if (needs->cache_dtype == TENON_DTYPE_FP8_E4M3FN || needs->cache_dtype == TENON_DTYPE_FP8_E5M2)
        return "its FP8 is FNUZ; set kv_cache_dtype to fp8_e4m3 or fp8_e5m2";
    if (!is_16_bit(needs->model_dtype))
        return "computes in 16 bits; set dtype to float16 or bfloat16";
    if (!is_16_bit(needs->cache_dtype) && needs->cache_dtype != TENON_DTYPE_FP8_E4M3FNUZ &&
        needs->cache_dtype != TENON_DTYPE_FP8_E5M2FNUZ)
        return "has no such cache type; set kv_cache_dtype to float16, bfloat16, fp8_e4m3 or "
               "fp8_e5m2";
    if (!has_head_size(needs->head_size))
        return "has heads of size 64, 80, 96, 128 and 256 only";
    if (needs->block_size % PAGE_TOKENS != 0)
        return "needs a block_size that is a multiple of 16";
    return needs->features & ~features ? "is older than a feature that the model needs" : NULL;
}

tenon_status device_supports(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error)
{
    (void)host;
    (void)error;
    const char *refusal = objection(device, requirements);
    snprintf(verdict->reason, sizeof verdict->reason, "%s",
             refusal ? refusal
                     : "gfx942 code that has not yet run on AMD hardware; `tenon conform "
                       "--backend rocm-gfx942` would prove it there");
    verdict->support = refusal ? TENON_SUPPORT_UNSUPPORTED : TENON_SUPPORT_NATIVE;
    verdict->priority = 90;
    verdict->block_size = larger(requirements->block_size, PAGE_TOKENS);
    verdict->is_unproven = !refusal;
    return TENON_OK;
}

const tenon_backend *tenon_backend_v1(void)
{
    static const tenon_backend backend = {
        GPU_BACKEND_MEMBERS,
        .name = "rocm-gfx942",
        .description = "AMD Instinct MI300 GPUs; has not yet run on AMD hardware",
    };
    return &backend;
}
