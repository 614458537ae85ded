#include "device.h"

#include "attention.h"
#include "experts.h"
#include "gemm.h"
#include "machine.h"
#include "matmul.h"
#include "ranks.h"
#include "region.h"
#include "sampler.h"
#include "step.h"

typedef struct workspace_array {
    struct workspace_array *next;
    region memory;
} workspace_array;

void *device_take(tenon_device *device, size_t count, size_t element_bytes)
{
    workspace_array *array = malloc(sizeof *array);
    if (!array || !region_map(&array->memory, size_product(count, element_bytes))) {
        free(array);
        device->workspace_failed = true;
        return NULL;
    }
    array->next = device->workspace;
    device->workspace = array;
    device->promised_bytes += array->memory.bytes;
    return array->memory.base;
}

static void release_workspace(tenon_device *device)
{
    while (device->workspace) {
        workspace_array *array = device->workspace;
        device->workspace = array->next;
        device->promised_bytes -= array->memory.bytes;
        region_unmap(&array->memory);
        free(array);
    }
    device->step = NULL;
    device->workspace_failed = false;
}

tenon_status device_open(const tenon_host *host, const tenon_open_args *args, tenon_device **device,
                         tenon_error *error)
{
    const cpu_kernels *kernels;
    TENON_TRY(kernels_choose(host->option(host->context, "kernels"), &kernels, error));
    uint32_t threads = (uint32_t)strtoul(host->option(host->context, "threads"), NULL, 10);
    if (threads == 0)
        threads = machine_core_count("");
    threads = MAX(threads / MAX(args->rank_count, 1), 1);

    tenon_device *opened = malloc(sizeof *opened);
    if (!opened)
        return FAIL_OUT_OF_MEMORY(error, "the device");
    *opened = (tenon_device){.kernels = kernels, .thread_count = threads};
    const tenon_status status = pool_create(threads, &opened->pool, error);
    if (status != TENON_OK) {
        free(opened);
        return status;
    }

    char message[64];
    snprintf(message, sizeof message, "%s kernels on %u thread%s", kernels->name, threads,
             threads == 1 ? "" : "s");
    host->log(host->context, args->rank_count > 1 ? TENON_LOG_DEBUG : TENON_LOG_INFO, message);
    *device = opened;
    return TENON_OK;
}

void device_close(tenon_device *device)
{
    if (!device)
        return;
    ranks_leave(device);
    release_workspace(device);
    pool_destroy(device->pool);
    free(device);
}

static tenon_status check_shape(const tenon_shape *shape, tenon_error *error)
{
    const tenon_requirements *requirements = shape->requirements;
    if (shape->kv_heads == 0 || shape->query_heads == 0 || shape->query_heads % shape->kv_heads)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u query heads cannot be shared evenly among %u KV heads",
                          shape->query_heads, shape->kv_heads);
    if (requirements->block_size == 0 || requirements->head_size == 0 ||
        requirements->head_size > MAX_HEAD_SIZE)
        return TENON_FAIL(
            error, TENON_ERROR_INVALID,
            "a shape needs a block size, and a head size of at most %d; got %u and %u",
            MAX_HEAD_SIZE, requirements->block_size, requirements->head_size);
    return TENON_OK;
}

tenon_status device_reserve(tenon_device *device, const tenon_shape *shape, tenon_error *error)
{
    TENON_TRY(check_shape(shape, error));
    release_workspace(device);
    device->shape = *shape;
    device->shape.requirements = NULL;
    device->shape.rope_frequencies = NULL;
    device->requirements = *shape->requirements;

    device->step = step_reserve(device, shape->rope_frequencies);
    device->attention = attention_reserve(device);
    device->gemm = gemm_reserve(device);
    device->experts = experts_reserve(device);
    device->matmul = matmul_reserve(device);
    device->sampler = sampler_reserve(device);
    if (device->workspace_failed) {
        release_workspace(device);
        return FAIL_OUT_OF_MEMORY(error, "a step's workspace");
    }
    return TENON_OK;
}

tenon_status device_check_reserved(const tenon_device *device, tenon_error *error)
{
    if (!device->step)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "device.reserve must come before this call");
    return TENON_OK;
}

tenon_status device_check_limit(const char *name, uint32_t needed, uint32_t reserved,
                                tenon_error *error)
{
    if (needed > reserved)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "this call needs a shape with %s of %u, but %u was reserved", name,
                          needed, reserved);
    return TENON_OK;
}

tenon_status device_memory(tenon_device *device, tenon_memory *memory, tenon_error *error)
{
    (void)error;
    machine_memory("", &memory->total_bytes, &memory->free_bytes);
    memory->free_bytes -= MIN(memory->free_bytes, device->promised_bytes);
    return TENON_OK;
}
