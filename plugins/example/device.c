/* The device: its memory, workspace, activations and marks. */
#include "example.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Stands before each allocation. */
typedef union allocation {
    uint64_t bytes;
    max_align_t alignment;
} allocation;

void *example_alloc(tenon_device *device, uint64_t bytes, tenon_error *error)
{
    const bool fits = bytes <= device->total_bytes - device->used_bytes;
    allocation *header = fits ? calloc(1, sizeof *header + bytes) : NULL;
    if (!header) {
        tenon_error_format(error, "no room for %" PRIu64 " more bytes; %s", bytes,
                           fits ? "free some host memory" : "raise memory_mib");
        return NULL;
    }
    header->bytes = bytes;
    device->used_bytes += bytes;
    return header + 1;
}

void example_free(tenon_device *device, void *memory)
{
    if (!memory)
        return;
    allocation *header = (allocation *)memory - 1;
    device->used_bytes -= header->bytes;
    free(header);
}

static void free_workspace(tenon_device *device)
{
    const workspace *w = &device->work;
    void *arrays[] = {w->rope_frequencies, w->rows,     w->tables, w->output_rows, w->gated,
                      w->scores,           w->adjusted, w->sorted, w->last_tokens, w->histories};
    for (size_t i = 0; i < sizeof arrays / sizeof arrays[0]; i++)
        example_free(device, arrays[i]);
    device->work = (workspace){0};
}

static tenon_status open_device(const tenon_host *host, const tenon_open_args *args,
                                tenon_device **device, tenon_error *error)
{
    (void)args;
    *device = calloc(1, sizeof **device);
    if (!*device)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "the host has no memory left");
    (*device)->total_bytes = example_memory_bytes(host);
    return TENON_OK;
}

static void close_device(tenon_device *device)
{
    if (device)
        free_workspace(device);
    free(device);
}

#define RESERVE(array, count)                                                                      \
    do {                                                                                           \
        device->work.array = example_alloc(device, sizeof *device->work.array * (count), error);   \
        if (!device->work.array)                                                                   \
            return TENON_ERROR_NO_MEMORY;                                                          \
    } while (0)

/* Copies the shape by field: an older core's struct may be shorter than this header's. */
static tenon_status reserve(tenon_device *device, const tenon_shape *shape, tenon_error *error)
{
    free_workspace(device);
    device->head_size = shape->requirements->head_size;
    device->block_size = shape->requirements->block_size;
    device->query_heads = shape->query_heads;
    device->kv_heads = shape->kv_heads;
    device->vocab_size = shape->vocab_size;
    device->table_length = (shape->max_length + device->block_size - 1) / device->block_size;
    device->rope_scale = shape->rope_scale;

    RESERVE(rows, shape->max_rows);
    RESERVE(tables, shape->max_sequences * device->table_length);
    RESERVE(output_rows, shape->max_outputs);
    RESERVE(gated, shape->ffn_size);
    RESERVE(scores, shape->max_length);
    RESERVE(adjusted, device->vocab_size);
    RESERVE(sorted, device->vocab_size);
    RESERVE(last_tokens, shape->slot_count);
    RESERVE(histories, shape->slot_count * device->vocab_size);
    if (shape->rope_frequencies) {
        const size_t pairs = device->head_size / 2;
        RESERVE(rope_frequencies, pairs);
        memcpy(device->work.rope_frequencies, shape->rope_frequencies, pairs * sizeof(float));
    }
    return TENON_OK;
}

static tenon_status report_memory(tenon_device *device, tenon_memory *memory, tenon_error *error)
{
    (void)error;
    memory->total_bytes = device->total_bytes;
    memory->free_bytes = device->total_bytes - device->used_bytes;
    return TENON_OK;
}

static tenon_status transfer_alloc(tenon_device *device, uint64_t bytes, void **memory,
                                   tenon_error *error)
{
    (void)device;
    *memory = malloc(bytes);
    return *memory ? TENON_OK
                   : TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "the host has no memory left");
}

static void transfer_free(tenon_device *device, void *memory)
{
    (void)device;
    free(memory);
}

static tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                                      tenon_activation **activation, tenon_error *error)
{
    const uint64_t bytes = sizeof **activation + sizeof(float) * args->rows * args->width;
    *activation = example_alloc(device, bytes, error);
    if (!*activation)
        return TENON_ERROR_NO_MEMORY;
    (*activation)->width = args->width;
    return TENON_OK;
}

static void activation_destroy(tenon_device *device, tenon_activation *activation)
{
    example_free(device, activation);
}

static tenon_status activation_import(tenon_device *device, tenon_activation *activation,
                                      const float *values, uint32_t rows, tenon_error *error)
{
    (void)device, (void)error;
    memcpy(activation->values, values, rows * activation->width * sizeof *values);
    return TENON_OK;
}

static tenon_status activation_export(tenon_device *device, const tenon_activation *activation,
                                      float *values, uint32_t rows, tenon_error *error)
{
    (void)device, (void)error;
    memcpy(values, activation->values, rows * activation->width * sizeof *values);
    return TENON_OK;
}

/* A device with a real queue records an event here. */
static tenon_status make_mark(tenon_device *device, uint64_t *mark, tenon_error *error)
{
    (void)device, (void)error;
    *mark = 0;
    return TENON_OK;
}

static tenon_status wait_for(tenon_device *device, uint64_t mark, uint32_t timeout_ms,
                             tenon_error *error)
{
    (void)device, (void)mark, (void)timeout_ms, (void)error;
    return TENON_OK;
}

const tenon_device_ops example_device_ops = {
    .size = sizeof example_device_ops,
    .probe = example_probe,
    .supports = example_supports,
    .open = open_device,
    .close = close_device,
    .reserve = reserve,
    .memory = report_memory,
    .transfer_alloc = transfer_alloc,
    .transfer_free = transfer_free,
    .activation_create = activation_create,
    .activation_destroy = activation_destroy,
    .activation_import = activation_import,
    .activation_export = activation_export,
    .mark = make_mark,
    .wait = wait_for,
};
