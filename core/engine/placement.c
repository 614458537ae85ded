#include "engine/placement.h"

#include "base/log.h"
#include "config/text.h"
#include "engine/graph_check.h"
#include "model/needs.h"

#include <sys/param.h>

static uint64_t estimated_weight_bytes(const tenon_engine *self)
{
    const backend_device *backend = self->backend;
    const uint32_t devices = backend->info.is_host ? 1 : backend->settings.tensor_parallel_size;
    return model_weight_bytes(&self->description.config, backend->requirements.model_dtype) /
           devices;
}

/* ---- A plugin knows which allocation failed, but not which settings led to it ---- */

static tenon_status blame_step(const tenon_engine *self, tenon_status status, tenon_error *error)
{
    if (status == TENON_ERROR_NO_MEMORY)
        text_append(error->message, sizeof error->message,
                    "; a step needs room for max_num_batched_tokens, %u, max_num_seqs, %u, and "
                    "max_model_len, %u: lower them",
                    self->shape.max_rows, self->shape.max_sequences, self->shape.max_length);
    return status;
}

static tenon_status blame_weights(const tenon_engine *self, tenon_status status, tenon_error *error)
{
    if (status != TENON_ERROR_NO_MEMORY)
        return status;
    const bool is_wide = self->description.config.quantization.dtype == TENON_DTYPE_NONE;
    text_append(error->message, sizeof error->message,
                "; the weights need about %.2f GiB there: %s%slower max_num_batched_tokens and "
                "max_num_seqs, or use a smaller model",
                gibibytes(estimated_weight_bytes(self)),
                self->backend->info.is_host ? "" : "raise tensor_parallel_size, ",
                is_wide ? "set quantization to fp8, " : "");
    return status;
}

static tenon_status blame_cache(const tenon_engine *self, const placement *placed,
                                tenon_status status, tenon_error *error)
{
    const tenon_settings *settings = &self->backend->settings;
    const char *key = "gpu_memory_utilization";
    if (settings->kv_cache_memory_bytes)
        key = "kv_cache_memory_bytes";
    if (settings->num_gpu_blocks_override)
        key = "num_gpu_blocks_override";
    if (status == TENON_ERROR_NO_MEMORY)
        text_append(error->message, sizeof error->message,
                    "; a cache of %u blocks needs %.2f GiB: lower %s", placed->cache.block_count,
                    gibibytes(placed->cache_bytes), key);
    return status;
}

/* ---- The stages ---- */

/* `free_at_start` is from before the engine took anything. */
static tenon_status read_memory(const tenon_engine *self, uint64_t free_at_start,
                                memory_state *state, tenon_error *error)
{
    const backend_device *backend = self->backend;
    tenon_memory memory = {.size = sizeof memory};
    TENON_TRY(backend->ops->device->memory(backend->device, &memory, error));
    *state = (memory_state){
        .is_host = backend->info.is_host,
        .total_bytes = memory.total_bytes,
        .free_bytes = memory.free_bytes,
        .own_bytes = free_at_start - MIN(free_at_start, memory.free_bytes),
        .block_size = backend->requirements.block_size,
    };
    return backend->ops->cache->block_bytes(backend->device, self->description.config.layer_count,
                                            &state->block_bytes, error);
}

/* Refuses what will not fit while no weight has been read. */
static tenon_status check_fit(const tenon_engine *self, memory_state memory, tenon_error *error)
{
    const uint64_t logit_bytes =
        (uint64_t)self->shape.max_outputs * self->shape.vocab_size * sizeof(float);
    const uint64_t model_bytes = estimated_weight_bytes(self) + logit_bytes;
    if (model_bytes > memory.free_bytes) {
        tenon_error_format(error, "the model needs %.2f GiB, but %s has %.2f GiB free",
                           gibibytes(model_bytes), self->backend->info.name,
                           gibibytes(memory.free_bytes));
        return blame_weights(self, TENON_ERROR_NO_MEMORY, error);
    }

    memory.free_bytes -= model_bytes;
    memory.own_bytes += model_bytes;
    cache_size size;
    return capacity_cache_size(&self->backend->settings, &memory, self->shape.max_length, &size,
                               error);
}

static tenon_status load_model(tenon_engine *self, tenon_error *error)
{
    const model_load_args args = {
        .config = &self->description.config,
        .folder = self->description.folder,
        .kv_scales_path = self->backend->settings.quantization_param_path,
        .format = self->backend->settings.load_format,
        .backend = self->backend->ops,
        .device = self->backend->device,
        .shape = &self->shape,
    };
    return blame_weights(self, model_load(&args, &self->model, error), error);
}

static tenon_status create_cache(tenon_engine *self, const memory_state *memory, placement *placed,
                                 tenon_error *error)
{
    const backend_device *backend = self->backend;
    cache_size *size = &placed->cache;
    TENON_TRY(capacity_cache_size(&backend->settings, memory, self->shape.max_length, size, error));
    if (size->max_length < self->shape.max_length)
        log_write(TENON_LOG_NOTICE,
                  "max_model_len is %u, not the model's %u, since the cache holds no more",
                  size->max_length, self->shape.max_length);

    placed->cache_bytes = size->block_count * memory->block_bytes;
    const tenon_cache_args args = model_cache_args(self->model, size->block_count);
    const tenon_status status =
        backend->ops->cache->create(backend->device, &args, &self->cache, error);
    return blame_cache(self, placed, status, error);
}

tenon_status placement_run(tenon_engine *self, placement *placed, tenon_error *error)
{
    const backend_device *backend = self->backend;
    const tenon_shape *shape = &self->shape;
    *placed = (placement){.uses_graphs = backend->ops->graph && !backend->settings.enforce_eager};

    tenon_memory at_start = {.size = sizeof at_start};
    memory_state memory;
    TENON_TRY(backend->ops->device->memory(backend->device, &at_start, error));
    TENON_TRY(
        blame_step(self, backend->ops->device->reserve(backend->device, shape, error), error));
    TENON_TRY(read_memory(self, at_start.free_bytes, &memory, error));
    TENON_TRY(check_fit(self, memory, error));

    const uint64_t free_before_weights = memory.free_bytes;
    TENON_TRY(load_model(self, error));
    TENON_TRY(read_memory(self, free_before_weights, &memory, error));
    placed->weight_bytes = memory.own_bytes;
    TENON_TRY(blame_step(self, model_create_activations(self->model, shape, error), error));

    if (placed->uses_graphs)
        TENON_TRY(blame_step(
            self, graph_check(backend, self->model, shape, &placed->uses_graphs, error), error));
    TENON_TRY(read_memory(self, at_start.free_bytes, &memory, error));
    return create_cache(self, &memory, placed, error);
}
