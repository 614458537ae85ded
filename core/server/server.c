#include "server/server.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/job.h"
#include "server/listener.h"
#include "server/routes.h"

#include <signal.h>

#define FLUSH_SECONDS 1.0 /* for the errors that end open requests to reach their clients */

enum {
    TICK_MICROSECONDS = 50 * 1000,
    CLOSE_SECONDS = 5,       /* for the engine to end its step and free the device */
    STALL_GRACE_SECONDS = 2, /* the engine notices most stalls itself, and knows more of them */
};

typedef struct server {
    service service;
    struct event_base *loop;
    struct event *tick, *terminate, *interrupt;
    listener listener;
    double deadline; /* of draining, and then of closing */
    bool is_stalled;
    tenon_status failure;
    tenon_error failure_cause;
} server;

/* ---- Coming to an end ---- */

static void begin_closing(server *self, http_status status, const char *reason)
{
    api_error error = {0};
    api_fail(&error, status, NULL, "%s", reason);
    self->service.phase = PHASE_CLOSING;
    self->deadline = clock_seconds() + FLUSH_SECONDS;
    jobs_fail(&self->service, &error);
}

static void fail(server *self, tenon_status status, const tenon_error *cause)
{
    if (self->service.has_failed)
        return;
    self->service.has_failed = true;
    self->failure = status;
    self->failure_cause = *cause;
    begin_closing(self, STATUS_INTERNAL, cause->message);
}

static void on_signal(evutil_socket_t number, short events, void *context)
{
    (void)number;
    (void)events;
    server *self = context;
    service *state = &self->service;
    if (state->phase >= PHASE_DRAINING) {
        self->deadline = 0;
        return;
    }
    state->phase = PHASE_DRAINING;
    self->deadline = clock_seconds() + state->settings->shutdown_timeout;
    log_write(TENON_LOG_NOTICE, "stopping: %zu open requests have %u s to end",
              state->exchanges.open_count, state->settings->shutdown_timeout);
}

/* A plugin that hangs inside a call never lets the engine's own timeout run. */
static void check_for_stall(server *self)
{
    const uint32_t timeout = self->service.model.settings->step_timeout;
    if (engine_thread_step_seconds(self->service.engine) < timeout + STALL_GRACE_SECONDS)
        return;
    tenon_error cause;
    tenon_error_format(&cause,
                       "the backend did not return within step_timeout, %u s: check the device, "
                       "and restart",
                       timeout);
    self->is_stalled = true;
    fail(self, TENON_ERROR_TIMEOUT, &cause);
}

static void on_tick(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    server *self = context;
    const service *state = &self->service;
    check_for_stall(self);
    if (state->phase < PHASE_DRAINING)
        return;

    const bool is_late = clock_seconds() >= self->deadline;
    if (state->exchanges.open_count == 0 || (is_late && state->phase == PHASE_CLOSING)) {
        event_base_loopbreak(self->loop);
    } else if (is_late) {
        log_write(TENON_LOG_WARNING, "%zu requests are cut off", state->exchanges.open_count);
        begin_closing(self, STATUS_UNAVAILABLE, "the server is stopping: try another");
    }
}

/* ---- Running ---- */

static void on_engine_report(void *context, const engine_report *report, const text_buffer *journal)
{
    server *self = context;
    service *state = &self->service;
    if (report->engine && state->phase == PHASE_LOADING) {
        served_model_attach(&state->model, report->engine);
        state->phase = PHASE_READY;
        log_write(TENON_LOG_NOTICE, "serving %s", state->model.names.names[0]);
    }
    state->statistics = report->statistics;
    jobs_hear(state, journal);
    if (report->failure != TENON_OK)
        fail(self, report->failure, &report->failure_cause);
}

static void on_request(void *context, exchange *client)
{
    routes_dispatch(context, client);
}

static void on_libevent_log(int severity, const char *message)
{
    log_write(severity >= EVENT_LOG_WARN ? TENON_LOG_WARNING : TENON_LOG_DEBUG, "libevent: %s",
              message);
}

static tenon_status open_loop(server *self, tenon_error *error)
{
    event_set_log_callback(on_libevent_log);
    self->loop = event_base_new();
    if (!self->loop)
        return FAIL_NO_MEMORY(error, "the server");
    self->tick = event_new(self->loop, -1, EV_PERSIST, on_tick, self);
    self->terminate = evsignal_new(self->loop, SIGTERM, on_signal, self);
    self->interrupt = evsignal_new(self->loop, SIGINT, on_signal, self);
    if (!self->tick || !self->terminate || !self->interrupt ||
        event_add(self->tick, &(struct timeval){.tv_usec = TICK_MICROSECONDS}) != 0 ||
        event_add(self->terminate, NULL) != 0 || event_add(self->interrupt, NULL) != 0)
        return FAIL_NO_MEMORY(error, "the server");
    return TENON_OK;
}

static tenon_status serve(server *self, tenon_error *error)
{
    service *state = &self->service;
    const tenon_settings *settings = state->settings;
    TENON_TRY(served_model_name(&state->model, settings, error));
    TENON_TRY(access_read(&state->access, settings, error));
    raise_descriptor_limit();
    TENON_TRY(open_loop(self, error));
    TENON_TRY(listener_open(&self->listener, self->loop, settings, error));
    TENON_TRY(workers_start(self->loop, settings->tokenizer_threads, &state->workers, error));
    TENON_TRY(
        engine_thread_start(self->loop, settings, on_engine_report, self, &state->engine, error));

    if (event_base_dispatch(self->loop) < 0)
        return TENON_FAIL(error, TENON_ERROR_IO, "the event loop failed");
    *error = self->failure_cause;
    return self->failure;
}

/* Each part goes before those that it uses. False if the engine's thread lives on. */
static bool take_down(server *self)
{
    service *state = &self->service;
    listener_close(&self->listener);
    workers_stop(state->workers);
    const bool is_loading = !state->model.engine && !state->has_failed;
    if (!engine_thread_stop(state->engine, is_loading || self->is_stalled ? 0 : CLOSE_SECONDS))
        return false;

    jobs_destroy(state);
    writer_free(&state->events);
    access_free(&state->access);
    served_model_free(&state->model);
    struct event *const events[] = {self->tick, self->terminate, self->interrupt};
    for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
        if (events[i])
            event_free(events[i]);
    if (self->loop)
        event_base_free(self->loop);
    return true;
}

tenon_status server_run(const tenon_settings *settings, bool *is_stuck, tenon_error *error)
{
    server self = {.service.settings = settings};
    self.service.queue = (waiting_room){.max_count = settings->max_queued_requests,
                                        .max_bytes = settings->max_queued_bytes};
    self.listener = (listener){
        .on_request = on_request, .context = &self.service, .exchanges = &self.service.exchanges};
    const tenon_status status = serve(&self, error);
    *is_stuck = !take_down(&self);
    return status;
}
