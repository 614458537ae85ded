/* The cpu plugin's tables, and what it can say before a device is open. */
#include "activation.h"
#include "attention.h"
#include "cache.h"
#include "embed.h"
#include "gemm.h"
#include "machine.h"
#include "number.h"
#include "ranks.h"
#include "sampler.h"
#include "step.h"
#include "weight.h"

#include "config.h"

#include <inttypes.h>
#include <sys/utsname.h>

static const uint64_t supported_features =
    TENON_FEATURE_SLIDING_WINDOW | TENON_FEATURE_HEAD_NORM | TENON_FEATURE_FP8_WEIGHTS |
    TENON_FEATURE_INTEGER_WEIGHTS | TENON_FEATURE_ROUTED_FFN | TENON_FEATURE_SHARED_EXPERT |
    TENON_FEATURE_LAYER_NORM | TENON_FEATURE_LEARNED_POSITIONS | TENON_FEATURE_UNGATED_FFN |
    TENON_FEATURE_KEY_OFFSETS | TENON_FEATURE_RANKS;

static const tenon_option threads_option = {
    .size = sizeof(tenon_option),
    .type = TENON_OPTION_INTEGER,
    .name = "threads",
    .default_value = "0",
    .help = "Threads to compute with; 0 takes one for each core that this process may use",
    .maximum = MAX_THREADS,
};

static const tenon_option kernels_option = {
    .size = sizeof(tenon_option),
    .type = TENON_OPTION_CHOICE,
    .name = "kernels",
    .default_value = "auto",
    .help = "The vector code to run; auto takes the fastest that the processor has",
    .choices = (const char *const[]){"auto", "avx512", "avx2", "portable", NULL},
};

static tenon_status probe(const tenon_host *host, tenon_device_found *found, void *context,
                          tenon_error *error)
{
    (void)host;
    (void)error;
    tenon_device_info device = {
        .size = sizeof device, .kind = "cpu", .name = "CPU", .is_host = true};
    struct utsname system;
    if (uname(&system) == 0)
        snprintf(device.architecture, sizeof device.architecture, "%.31s", system.machine);
    machine_processor_name("", device.name, sizeof device.name);
    uint64_t free_bytes;
    machine_memory("", &device.memory_bytes, &free_bytes);
    found(context, &device);
    return TENON_OK;
}

/* Gives the reason if it refuses. */
static bool refuses(const tenon_device_info *device, const tenon_requirements *needs, char *reason,
                    size_t size)
{
    const uint64_t unknown = needs->features & ~supported_features;
    if (strcmp(device->kind, "cpu") != 0)
        snprintf(reason, size, "runs on the host's processors, not on %s devices", device->kind);
    else if (unknown)
        snprintf(reason, size, "does not know the features 0x%" PRIx64, unknown);
    else if (!number_is_wide(needs->model_dtype))
        snprintf(reason, size, "needs a model dtype of float32, float16 or bfloat16");
    else if (!number_is_wide(needs->cache_dtype) && !number_is_fp8(needs->cache_dtype))
        snprintf(reason, size, "needs a cache of float32, float16, bfloat16 or FP8");
    else if (needs->head_size % 2 != 0 || needs->head_size > MAX_HEAD_SIZE)
        snprintf(reason, size, "needs an even head size of at most %d, not %u", MAX_HEAD_SIZE,
                 needs->head_size);
    else
        return false;
    return true;
}

static tenon_status supports(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error)
{
    (void)host;
    (void)error;
    verdict->support = TENON_SUPPORT_UNSUPPORTED;
    verdict->priority = 0;
    verdict->block_size = requirements->block_size ? requirements->block_size : PANEL_WIDTH;
    verdict->warning[0] = '\0';
    if (refuses(device, requirements, verdict->reason, sizeof verdict->reason))
        return TENON_OK;

    const bool has_fp8 = number_is_fp8(requirements->cache_dtype) ||
                         (requirements->features & TENON_FEATURE_FP8_WEIGHTS);
    verdict->support = has_fp8 ? TENON_SUPPORT_EMULATED : TENON_SUPPORT_NATIVE;
    snprintf(verdict->reason, sizeof verdict->reason, "%s",
             has_fp8 ? "FP8 is stored in 8 bits and widened in software"
                     : "runs on the host's processors");
    return TENON_OK;
}

static tenon_status transfer_alloc(tenon_device *device, uint64_t bytes, void **memory,
                                   tenon_error *error)
{
    (void)device;
    *memory = allocate_array(bytes, 1);
    return *memory ? TENON_OK : FAIL_OUT_OF_MEMORY(error, "a transfer buffer");
}

static void transfer_free(tenon_device *device, void *memory)
{
    (void)device;
    free(memory);
}

/* Nothing is ever left queued or deferred, so the next three have nothing to do. */
static tenon_status mark_queue(tenon_device *device, uint64_t *mark, tenon_error *error)
{
    (void)device;
    (void)error;
    *mark = 1;
    return TENON_OK;
}

static tenon_status wait_for_mark(tenon_device *device, uint64_t mark, uint32_t timeout_ms,
                                  tenon_error *error)
{
    (void)device;
    (void)mark;
    (void)timeout_ms;
    (void)error;
    return TENON_OK;
}

static tenon_status end_step(tenon_device *device, tenon_error *error)
{
    (void)device;
    (void)error;
    return TENON_OK;
}

static const tenon_device_ops device_ops = {
    .size = sizeof device_ops,
    .probe = probe,
    .supports = supports,
    .open = device_open,
    .close = device_close,
    .reserve = device_reserve,
    .memory = device_memory,
    .transfer_alloc = transfer_alloc,
    .transfer_free = transfer_free,
    .activation_create = activation_create,
    .activation_destroy = activation_destroy,
    .activation_import = activation_import,
    .activation_export = activation_export,
    .mark = mark_queue,
    .wait = wait_for_mark,
};

static const tenon_step_ops step_ops = {
    .size = sizeof step_ops,
    .plan = step_plan,
    .end = end_step,
};

static const tenon_cache_ops cache_ops = {
    .size = sizeof cache_ops,
    .block_bytes = cache_block_bytes,
    .create = cache_create,
    .destroy = cache_destroy,
    .write = cache_write,
    .copy_blocks = cache_copy_blocks,
    .export_blocks = cache_export_blocks,
    .import_blocks = cache_import_blocks,
    .statistics = cache_statistics,
};

static const tenon_attention_ops attention_ops = {
    .size = sizeof attention_ops,
    .run = attention_run,
};

static const tenon_gemm_ops gemm_ops = {
    .size = sizeof gemm_ops,
    .prepare = weight_prepare,
    .release = weight_release,
    .linear = gemm_linear,
    .ffn = gemm_ffn,
};

static const tenon_token_ops token_ops = {
    .size = sizeof token_ops,
    .embed = embed_tokens,
    .set_history = sampler_set_history,
    .sample = sampler_sample,
};

static const tenon_rank_ops rank_ops = {
    .size = sizeof rank_ops,
    .join = ranks_join,
    .sum = ranks_sum,
    .gather = ranks_gather,
    .share_tokens = ranks_share_tokens,
};

const tenon_backend *tenon_backend_v1(void)
{
    static const tenon_option *const options[] = {&threads_option, &kernels_option, NULL};
    static const tenon_backend backend = {
        .size = sizeof backend,
        .minor_version = TENON_BACKEND_MINOR,
        .name = "cpu",
        .version = PACKAGE_VERSION,
        .description = "The host's processors, with AVX2 or AVX-512 where they have it",
        .options = options,
        .device = &device_ops,
        .step = &step_ops,
        .cache = &cache_ops,
        .attention = &attention_ops,
        .gemm = &gemm_ops,
        .token = &token_ops,
        .ranks = &rank_ops,
    };
    return &backend;
}
