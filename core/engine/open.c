#include "engine/engine.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "base/log.h"
#include "checkpoint/kv_scales_file.h"
#include "conform/start_check.h"
#include "engine/placement.h"
#include "model/needs.h"
#include "ranks/group.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

/* With preemption_mode auto. Copying grows with the length, but recomputing with its square. */
enum {
    SHORTEST_SWAPPED_SEQUENCE = 2048
};

static tenon_status open_backend(tenon_engine *self, const tenon_settings *settings,
                                 tenon_error *error)
{
    const model_config *config = &self->description.config;
    const tenon_requirements needs = model_requirements(config);
    TENON_TRY(backend_open_with_scales(settings, &needs, kv_scales_file_has_key_offsets,
                                       &self->backend, error));

    const tenon_settings *chosen = &self->backend->settings;
    if (chosen->preemption_mode == PREEMPTION_SWAP && chosen->swap_space == 0)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "preemption_mode is swap, but swap_space is 0: give it some memory");
    TENON_TRY(model_check_ranks(config, chosen->tensor_parallel_size, error));
    self->shape = model_shape(config, &self->backend->requirements);
    return capacity_step_limits(chosen, &self->backend->info, config->max_length, &self->shape,
                                error);
}

/* Replaces the open device with a group, which the rest of the engine takes for one device. */
static tenon_status open_ranks(tenon_engine *self, tenon_error *error)
{
    backend_device *backend = self->backend;
    const group_args args = {backend, backend->settings.tensor_parallel_size,
                             model_ffn_grain(&self->description.config)};
    if (args.rank_count == 1)
        return TENON_OK;
    backend->ops->device->close(backend->device);
    backend->device = NULL;
    TENON_TRY(group_open(&args, &backend->ops, &backend->device, error));
    log_write(TENON_LOG_INFO, "%u ranks share the model", args.rank_count);
    return TENON_OK;
}

static void describe(tenon_engine *self, const placement *placed)
{
    const backend_device *backend = self->backend;
    self->info = (tenon_engine_info){
        .size = sizeof self->info,
        .backend = backend->ops->name,
        .device = backend->info.name,
        .dtype = dtype_name(backend->requirements.model_dtype),
        .kv_cache_dtype = dtype_name(backend->requirements.cache_dtype),
        .vocab_size = self->shape.vocab_size,
        .max_model_len = placed->cache.max_length,
        .max_num_seqs = self->shape.max_sequences,
        .max_num_batched_tokens = self->shape.max_rows,
        .block_size = backend->requirements.block_size,
        .block_count = placed->cache.block_count,
        .has_tokenizer = self->description.tokenizer != NULL,
        .weight_memory_bytes = placed->weight_bytes,
    };
}

static swap_args plan_swap_space(const tenon_engine *self)
{
    const backend_device *backend = self->backend;
    const uint64_t block_bytes =
        self->info.block_size *
        model_cache_bytes_per_token(&self->description.config, backend->requirements.cache_dtype);
    const double fitting = backend->settings.swap_space * (1 << 30) / (double)block_bytes;
    /* Nothing is admitted past a swapped sequence, so more than the cache's size is rarely used. */
    const uint32_t block_count = (uint32_t)MIN(fitting, 2.0 * self->info.block_count);
    return (swap_args){
        .backend = backend->ops,
        .device = backend->device,
        .cache = self->cache,
        .block_bytes = block_bytes,
        .block_count = backend->settings.preemption_mode == PREEMPTION_RECOMPUTE ? 0 : block_count,
    };
}

static tenon_status init_scheduler(tenon_engine *self, tenon_error *error)
{
    const tenon_settings *settings = &self->backend->settings;
    const block_manager_args blocks = {
        .block_count = self->info.block_count,
        .block_size = self->info.block_size,
        .caches_prefixes = settings->enable_prefix_caching,
        .swap_threshold =
            settings->preemption_mode == PREEMPTION_AUTO ? SHORTEST_SWAPPED_SEQUENCE : 0,
        .swap = plan_swap_space(self),
    };
    const scheduler_args args = {
        .max_sequences = self->shape.max_sequences,
        .max_rows = self->shape.max_rows,
        .max_outputs = self->shape.max_outputs,
        .splits_prompts = settings->enable_chunked_prefill,
        .lookahead = settings->admission_lookahead,
        .blocks = blocks,
    };
    self->in_flight.chunks = calloc(args.max_sequences, sizeof(chunk));
    self->next.chunks = calloc(args.max_sequences, sizeof(chunk));
    if (!self->in_flight.chunks || !self->next.chunks)
        return FAIL_NO_MEMORY(error, "the schedule");
    return scheduler_init(&self->scheduler, &args, error);
}

static tenon_status start(tenon_engine *self, const tenon_settings *settings, tenon_error *error)
{
    const double started_at = clock_seconds();
    TENON_TRY(description_read_config(&self->description, settings, error));
    TENON_TRY(open_backend(self, settings, error));
    const backend_device *backend = self->backend;
    TENON_TRY(description_read_text(&self->description, &backend->settings, error));
    self->seeds.seed = (uint64_t)backend->settings.seed;

    TENON_TRY(conform_start_check(backend, error));
    TENON_TRY(open_ranks(self, error));

    placement placed;
    TENON_TRY(placement_run(self, &placed, error));
    describe(self, &placed);

    const forward_pass pass = {.backend = backend, .model = self->model, .cache = self->cache};
    TENON_TRY(runner_init(&self->runner, &pass, &self->shape, placed.uses_graphs, error));
    TENON_TRY(saturation_init(&self->saturation, &pass, &self->description.config, error));
    TENON_TRY(init_scheduler(self, error));
    log_write(TENON_LOG_INFO, "ready in %.1f s: %u blocks of %u tokens in %s (%.2f GiB), graphs %s",
              clock_seconds() - started_at, self->info.block_count, self->info.block_size,
              self->info.kv_cache_dtype, gibibytes(placed.cache_bytes),
              placed.uses_graphs ? "on" : "off");
    return TENON_OK;
}

tenon_status tenon_engine_open(const tenon_settings *settings, tenon_engine **engine,
                               tenon_error *error)
{
    log_set_level(settings->log_level);
    tenon_engine *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY(error, "the engine");
    TAILQ_INIT(&self->requests);
    TAILQ_INIT(&self->aborts);

    const tenon_status status = start(self, settings, error);
    if (status == TENON_OK)
        *engine = self;
    else
        tenon_engine_close(self);
    return status;
}

/* Whether the queue has come to rest, so that what it uses can be freed. */
static bool settle(const tenon_engine *self)
{
    const tenon_device_ops *ops = self->backend->ops->device;
    const uint32_t timeout_ms = self->failure == TENON_ERROR_TIMEOUT ? 0 : engine_timeout_ms(self);
    tenon_error error;
    uint64_t mark = self->runner.mark;
    if (self->failure != TENON_ERROR_TIMEOUT &&
        ops->mark(self->backend->device, &mark, &error) != TENON_OK)
        return true;
    return ops->wait(self->backend->device, mark, timeout_ms, &error) != TENON_ERROR_TIMEOUT;
}

static void drop_request(void *dropped)
{
    request_destroy(dropped);
}

void tenon_engine_close(tenon_engine *engine)
{
    if (!engine)
        return;
    const bool has_device = engine->backend && engine->backend->device;
    if (has_device && !settle(engine)) {
        log_write(TENON_LOG_WARNING, "the device is stalled, so its memory stays taken until exit");
        return;
    }

    tdestroy(engine->requests_by_id, drop_request);
    free(engine->in_flight.chunks);
    free(engine->next.chunks);
    scheduler_destroy(&engine->scheduler);
    saturation_destroy(&engine->saturation);
    runner_destroy(&engine->runner);
    if (has_device)
        engine->backend->ops->cache->destroy(engine->backend->device, engine->cache);
    model_free(engine->model);
    backend_close(engine->backend);
    description_destroy(&engine->description);
    free(engine);
}

const tenon_engine_info *tenon_engine_describe(const tenon_engine *engine)
{
    return &engine->info;
}
