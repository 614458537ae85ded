#include "engine/engine.h"

#include "engine/completion.h"
#include "engine/request_check.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

/* Fills a struct of the caller's version, which starts with its size, from one of ours. */
static void fill_sized(void *target, const void *source, size_t source_size)
{
    uint32_t size = 0;
    memcpy(&size, target, sizeof size);
    memset(target, 0, size);
    memcpy(target, source, MIN(size, source_size));
    memcpy(target, &size, sizeof size);
}

/* ---- Requests ---- */

void tenon_request_init(const tenon_engine *engine, tenon_request *request)
{
    const tenon_request defaults = request_defaults(&engine->description.generation);
    fill_sized(request, &defaults, sizeof defaults);
}

tenon_status tenon_request_check(const tenon_engine *engine, const tenon_request *request,
                                 tenon_error *error)
{
    tenon_request resolved;
    token_list text_tokens = {0};
    const tenon_status status = request_resolve(
        request, &engine->description, engine->info.max_model_len, &text_tokens, &resolved, error);
    token_list_free(&text_tokens);
    return status;
}

static int compare_ids(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static tenon_status repeat_failure(const tenon_engine *self, tenon_error *error)
{
    *error = self->failure_cause;
    return self->failure;
}

static tenon_status add_resolved(tenon_engine *engine, tenon_request *args, uint64_t *id,
                                 tenon_error *error)
{
    if (!args->on_event)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the request has no on_event: set it");
    if (!args->has_seed)
        args->seed = random_next(&engine->seeds);

    live_request *added = NULL;
    TENON_TRY(request_create(args, &engine->description, engine->info.block_size, &added, error));
    added->id = engine->last_request_id + 1;
    if (!tsearch(added, &engine->requests_by_id, compare_ids)) {
        request_destroy(added);
        return FAIL_NO_MEMORY(error, "a request");
    }
    engine->last_request_id = added->id;
    TAILQ_INSERT_TAIL(&engine->requests, added, link);
    for (uint32_t i = 0; i < args->n; i++)
        scheduler_add(&engine->scheduler, &added->completions[i].sequence);
    if (id)
        *id = added->id;
    return TENON_OK;
}

tenon_status tenon_engine_add(tenon_engine *engine, const tenon_request *request, uint64_t *id,
                              tenon_error *error)
{
    if (engine->failure != TENON_OK)
        return repeat_failure(engine, error);
    tenon_request args;
    token_list text_tokens = {0};
    tenon_status status = request_resolve(request, &engine->description, engine->info.max_model_len,
                                          &text_tokens, &args, error);
    if (status == TENON_OK)
        status = add_resolved(engine, &args, id, error);
    token_list_free(&text_tokens);
    return status;
}

void tenon_engine_abort(tenon_engine *engine, uint64_t id)
{
    live_request *const *found = tfind(&id, &engine->requests_by_id, compare_ids);
    if (!found || (*found)->awaits_abort)
        return;
    (*found)->awaits_abort = true;
    TAILQ_INSERT_TAIL(&engine->aborts, *found, abort_link);
}

static void end_request(tenon_engine *self, live_request *ending, tenon_finish finish,
                        const char *message)
{
    for (uint32_t i = 0; i < ending->args.n; i++) {
        completion *member = &ending->completions[i];
        if (member->sequence.has_ended)
            continue;
        completion_end(member, finish, message);
        scheduler_end(&self->scheduler, &member->sequence);
    }
}

static void end_aborted(tenon_engine *self)
{
    while (!TAILQ_EMPTY(&self->aborts)) {
        live_request *aborted = TAILQ_FIRST(&self->aborts);
        end_request(self, aborted, TENON_FINISH_ABORT, NULL);
        TAILQ_REMOVE(&self->aborts, aborted, abort_link);
        aborted->awaits_abort = false;
    }
}

static void free_request(tenon_engine *self, live_request *ended)
{
    if (ended->awaits_abort)
        TAILQ_REMOVE(&self->aborts, ended, abort_link);
    TAILQ_REMOVE(&self->requests, ended, link);
    tdelete(ended, &self->requests_by_id, compare_ids);
    request_destroy(ended);
}

static void free_retired(tenon_engine *self)
{
    sequence_list *retired = &self->scheduler.retired;
    while (!TAILQ_EMPTY(retired)) {
        sequence *member = TAILQ_FIRST(retired);
        TAILQ_REMOVE(retired, member, link);
        live_request *owner = completion_of(member)->request;
        if (++owner->retired_count == owner->args.n)
            free_request(self, owner);
    }
}

/* ---- Steps ---- */

static void accept_chunk(tenon_engine *self, const chunk *part, const tenon_sample *samples)
{
    sequence *owner = part->owner;
    const uint32_t old_length = owner->length;
    const uint32_t first = first_predicted_position(part);
    for (uint32_t i = 0; i < part->output_count && !owner->has_ended; i++)
        if (completion_accept(completion_of(owner), first + i, &samples[i]) != TENON_FINISH_NONE)
            scheduler_end(&self->scheduler, owner);
    self->generated_count += owner->length - old_length;
}

/* Waits for the step in flight, if there is one, and delivers its events. */
static tenon_status collect(tenon_engine *self, tenon_error *error)
{
    if (self->in_flight.count == 0)
        return TENON_OK;
    const tenon_status status = runner_wait(&self->runner, engine_timeout_ms(self), error);
    if (status == TENON_ERROR_TIMEOUT)
        return TENON_FAIL(error, status,
                          "a step did not end within step_timeout, %u s: check the device, and "
                          "restart",
                          self->backend->settings.step_timeout);
    TENON_TRY(status);

    const tenon_sample *samples = self->runner.samples;
    for (uint32_t i = 0; i < self->in_flight.count; i++) {
        accept_chunk(self, &self->in_flight.chunks[i], samples);
        samples += self->in_flight.chunks[i].output_count;
    }
    scheduler_complete(&self->scheduler, &self->in_flight);
    return TENON_OK;
}

/* The next forward pass is queued before the last step's tokens are known, so the device has
 * work while the host reads them, samples, returns to its caller and plans again. */
static tenon_status advance(tenon_engine *self, tenon_error *error)
{
    if (scheduler_must_drain(&self->scheduler))
        TENON_TRY(collect(self, error));
    TENON_TRY(scheduler_plan(&self->scheduler, &self->next, error));
    if (self->next.count == 0)
        return collect(self, error);

    TENON_TRY(runner_queue_forward(&self->runner, &self->next, error));
    TENON_TRY(collect(self, error));
    TENON_TRY(runner_queue_sampling(&self->runner, &self->next, error));
    const schedule emptied = self->in_flight;
    self->in_flight = self->next;
    self->next = emptied;

    /* A plugin that works inside its calls is already done, and its tokens should not wait. */
    const tenon_status polled = runner_wait(&self->runner, 0, error);
    if (polled == TENON_OK)
        return collect(self, error);
    return polled == TENON_ERROR_TIMEOUT ? TENON_OK : polled;
}

static tenon_status run_step(tenon_engine *self, tenon_error *error)
{
    end_aborted(self);
    TENON_TRY(advance(self, error));

    const scheduler_counts *counts = &self->scheduler.counts;
    if (saturation_is_due(&self->saturation, counts->running + counts->waiting == 0)) {
        TENON_TRY(collect(self, error)); /* reading would wait for it too, but with no timeout */
        TENON_TRY(saturation_read(&self->saturation, error));
    }
    free_retired(self);
    return TENON_OK;
}

static void fail(tenon_engine *self, tenon_status status, const tenon_error *cause)
{
    self->failure = status;
    self->failure_cause = *cause;
    live_request *ending;
    TAILQ_FOREACH (ending, &self->requests, link)
        end_request(self, ending, TENON_FINISH_ERROR, self->failure_cause.message);
}

bool tenon_engine_is_busy(tenon_engine *engine)
{
    return engine->failure == TENON_OK && !TAILQ_EMPTY(&engine->requests);
}

tenon_status tenon_engine_step(tenon_engine *engine, tenon_error *error)
{
    if (engine->failure != TENON_OK)
        return repeat_failure(engine, error);
    if (!tenon_engine_is_busy(engine))
        return TENON_OK;

    const tenon_status status = run_step(engine, error);
    if (status != TENON_OK)
        fail(engine, status, error);
    return status;
}

void tenon_engine_statistics(tenon_engine *engine, tenon_statistics *statistics)
{
    const scheduler_counts *counts = &engine->scheduler.counts;
    const block_pool *pool = &engine->scheduler.blocks.pool;
    const tenon_statistics now = {
        .running = counts->running,
        .waiting = counts->waiting,
        .blocks_free = pool->free_count,
        .blocks_used = pool->block_count - pool->free_count,
        .graphs = engine->runner.graphs.count,
        .steps = engine->runner.step_count,
        .graph_replays = engine->runner.graphs.replay_count,
        .preemptions = counts->preemptions,
        .swaps = counts->swaps,
        .prompt_tokens = counts->prompt_tokens,
        .prefix_hit_tokens = counts->reused_tokens,
        .computed_tokens = engine->runner.row_count,
        .generated_tokens = engine->generated_count,
        .saturated_values = engine->saturation.total,
        .compiled_schemas = schema_cache_compiled_count(engine->description.schemas),
    };
    fill_sized(statistics, &now, sizeof now);
}
