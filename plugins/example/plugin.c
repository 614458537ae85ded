/* What the core learns before it opens a device: the tables, the options and the verdicts. */
#include "example.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_BLOCK_SIZE = 16,
};

static const tenon_option memory_option = {
    .size = sizeof memory_option,
    .type = TENON_OPTION_INTEGER,
    .name = "memory_mib",
    .default_value = "4096",
    .help = "The host memory that stands for the device's",
    .minimum = 1,
    .maximum = 1 << 20,
};

uint64_t example_memory_bytes(const tenon_host *host)
{
    return strtoull(host->option(host->context, memory_option.name), NULL, 10) << 20;
}

/* A real plugin opens its driver's library here, and reports each card. */
tenon_status example_probe(const tenon_host *host, tenon_device_found *found, void *context,
                           tenon_error *error)
{
    (void)error;
    const tenon_device_info device = {
        .size = sizeof device,
        .kind = "example",
        .architecture = "1",
        .name = "Plain loops",
        .memory_bytes = example_memory_bytes(host),
        .is_host = true,
    };
    found(context, &device);
    return TENON_OK;
}

static const char *refusal(const tenon_device_info *device, const tenon_requirements *needs)
{
    if (strcmp(device->kind, "example") != 0)
        return "drives example devices only";
    if (needs->model_dtype != TENON_DTYPE_FLOAT32)
        return "computes in float32; set dtype to auto";
    if (needs->cache_dtype != TENON_DTYPE_FLOAT32)
        return "has only a float32 cache; set kv_cache_dtype to auto";
    if (needs->features)
        return "has no optional feature; use an unquantized model of Llama's kind";
    return NULL;
}

tenon_status example_supports(const tenon_host *host, const tenon_device_info *device,
                              const tenon_requirements *needs, tenon_verdict *verdict,
                              tenon_error *error)
{
    (void)host, (void)error;
    const char *reason = refusal(device, needs);
    verdict->support = reason ? TENON_SUPPORT_UNSUPPORTED : TENON_SUPPORT_NATIVE;
    verdict->priority = -1; /* below the cpu plugin */
    verdict->block_size = needs->block_size ? needs->block_size : USUAL_BLOCK_SIZE;
    (void)snprintf(verdict->reason, sizeof verdict->reason, "%s", reason ? reason : "plain C");
    return TENON_OK;
}

const tenon_backend *tenon_backend_v1(void)
{
    static const tenon_option *const options[] = {&memory_option, NULL};
    static const tenon_backend backend = {
        .size = sizeof backend,
        .minor_version = TENON_BACKEND_MINOR,
        .name = "example",
        .version = "1.0",
        .description = "The smallest complete plugin",
        .options = options,
        .device = &example_device_ops,
        .step = &example_step_ops,
        .cache = &example_cache_ops,
        .attention = &example_attention_ops,
        .gemm = &example_gemm_ops,
        .token = &example_token_ops,
    };
    return &backend;
}
