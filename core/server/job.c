#include "server/job.h"

#include "base/clock.h"
#include "server/body.h"
#include "server/reply.h"

#include <stdlib.h>

typedef struct job {
    service *service;
    const endpoint *route;
    double arrived_at;
    seat seat;
    LIST_ENTRY(job) link;
    SLIST_ENTRY(job) news_link;
    bool has_news;

    exchange *client; /* NULL once it is answered or gone */
    bool is_streaming;
    engine_order *order;
    bool is_aborted, awaits_abort;
    task task;
    bool is_with_worker;

    /* While it is with a worker, these are the worker's. */
    struct evbuffer *body;
    api_request request;
    answer answer;
    json_writer reply;
    api_error refusal;
} job;

static void destroy(job *self)
{
    LIST_REMOVE(self, link);
    if (self->body)
        evbuffer_free(self->body);
    engine_order_destroy(self->order);
    answer_free(&self->answer);
    api_request_free(&self->request);
    writer_free(&self->reply);
    free(self);
}

static bool is_generating(const job *self)
{
    return self->order && self->answer.ended_count < self->answer.choice_count;
}

/* Whatever calls into a job ends with this, which may destroy it. */
static void settle(job *self)
{
    if (self->client)
        return;
    waiting_room_leave(&self->service->queue, &self->seat);
    self->task.is_cancelled = true;
    if (is_generating(self) && !self->is_aborted) {
        self->is_aborted = self->awaits_abort = true;
        engine_thread_abort(self->service->engine, self->order);
    }
    if (!self->is_with_worker && !is_generating(self) && !self->awaits_abort)
        destroy(self);
}

/* ---- Towards the client ---- */

static exchange *take_client(job *self)
{
    exchange *client = self->client;
    self->client = NULL;
    return client;
}

static json_writer *fresh_events(const job *self)
{
    json_writer *events = &self->service->events;
    events->text.length = 0;
    events->has_failed = false;
    return events;
}

static bool send_events(const job *self, const json_writer *events)
{
    return !events->has_failed && exchange_stream_write(self->client, buffer_span(&events->text));
}

static void fail(job *self, const api_error *error)
{
    if (self->client && self->is_streaming) {
        json_writer *events = fresh_events(self);
        reply_error_event(events, error);
        send_events(self, events);
        exchange_stream_end(take_client(self));
    } else if (self->client) {
        exchange_reply_error(take_client(self), error);
    }
}

static void fail_for_memory(job *self)
{
    api_error error = {0};
    api_fail_no_memory(&error);
    fail(self, &error);
}

static void continue_stream(job *self)
{
    json_writer *events = fresh_events(self);
    const bool is_complete =
        reply_events(events, self->route, &self->answer, exchange_stream_room(self->client));
    if (!send_events(self, events))
        fail_for_memory(self);
    else if (is_complete)
        exchange_stream_end(take_client(self));
}

static void on_drained(void *context)
{
    continue_stream(context);
    settle(context);
}

static void on_closed(void *context)
{
    job *self = context;
    self->client = NULL;
    settle(self);
}

/* ---- On a worker ---- */

static void read_request(job *self, fields *body)
{
    const served_model *model = &self->service->model;
    self->route->read(&self->request, body, model);
    request_check(&self->request, model, &self->refusal);
    tenon_error cause;
    if (!api_has_failed(&self->refusal) && answer_init(&self->answer, &self->request, model,
                                                       self->route->id_prefix, &cause) != TENON_OK)
        api_fail(&self->refusal, STATUS_UNAVAILABLE, NULL, "%s", cause.message);
}

static void read_body(void *context)
{
    job *self = context;
    const text_span text = {(const char *)evbuffer_pullup(self->body, -1),
                            evbuffer_get_length(self->body)};
    if (!text.bytes && text.length > 0) {
        api_fail_no_memory(&self->refusal);
        return;
    }
    fields body = {.object = body_parse(text, &(json_tally){0}, &self->refusal),
                   .error = &self->refusal};
    evbuffer_free(self->body);
    self->body = NULL;

    if (body.object && self->route->answer)
        self->route->answer(&self->reply, &body, &self->service->model);
    else if (body.object)
        read_request(self, &body);
    json_object_put(body.object);
}

static void write_reply(void *context)
{
    job *self = context;
    reply_whole(&self->reply, self->route, &self->answer);
}

/* ---- Between the threads ---- */

static void submit(job *self)
{
    service *owner = self->service;
    const uint64_t bytes = api_request_bytes(&self->request, &owner->model);
    if (!waiting_room_take(&owner->queue, &self->seat, bytes, &self->refusal)) {
        fail(self, &self->refusal);
        return;
    }
    self->order = engine_order_create(&self->request, self);
    if (!self->order) {
        fail_for_memory(self);
        return;
    }
    engine_thread_submit(owner->engine, self->order);
    self->is_streaming = self->request.is_stream;
    if (self->is_streaming)
        exchange_stream_begin(self->client);
}

static void on_worker_done(void *context)
{
    job *self = context;
    self->is_with_worker = false;
    if (api_has_failed(&self->refusal))
        fail(self, &self->refusal);
    else if (self->client && (self->route->answer || self->order))
        exchange_reply_json(take_client(self), &self->reply);
    else if (self->client)
        submit(self);
    settle(self);
}

static void hand_to_worker(job *self, void (*run)(void *context))
{
    self->is_with_worker = true;
    self->task = (task){.run = run, .done = on_worker_done, .context = self};
    workers_submit(self->service->workers, &self->task);
}

void job_start(service *owner, const endpoint *route, exchange *client)
{
    api_error error = {0};
    job *self = malloc(sizeof *self);
    if (!self) {
        api_fail_no_memory(&error);
        exchange_reply_error(client, &error);
        return;
    }
    *self =
        (job){.service = owner, .route = route, .client = client, .arrived_at = clock_seconds()};
    LIST_INSERT_HEAD(&owner->jobs, self, link);
    exchange_hold(client, (exchange_holder){on_drained, on_closed, self});

    self->body = evbuffer_new();
    if (!self->body || evbuffer_add_buffer(self->body, exchange_body(client)) != 0)
        fail_for_memory(self);
    else if (waiting_room_take(&owner->queue, &self->seat, evbuffer_get_length(self->body), &error))
        hand_to_worker(self, read_body);
    else
        fail(self, &error);
    settle(self);
}

static void record_event(job *self, const notice *entry)
{
    const tenon_event *event = &entry->event;
    timings_observe(&self->service->timings, self->arrived_at,
                    answer_choice(&self->answer, entry->prompt, event), entry);
    tenon_error cause;
    if (answer_record(&self->answer, entry->prompt, event, &cause) != TENON_OK)
        fail_for_memory(self);
    if (event->finish == TENON_FINISH_ERROR) {
        api_error error = {0};
        api_fail(&error, event->is_bad_request ? STATUS_BAD_REQUEST : STATUS_INTERNAL, NULL, "%s",
                 event->message);
        fail(self, &error);
    }
}

static void pass_on_news(job *self)
{
    self->has_news = false;
    if (self->answer.started_count == self->answer.choice_count)
        waiting_room_leave(&self->service->queue, &self->seat);
    if (self->client && self->is_streaming)
        continue_stream(self);
    else if (self->client && !is_generating(self))
        hand_to_worker(self, write_reply);
    settle(self);
}

/* All is recorded before anything is sent, so that a choice's last token carries its end. */
void jobs_hear(service *owner, const text_buffer *journal)
{
    SLIST_HEAD(, job) with_news = SLIST_HEAD_INITIALIZER(with_news);
    notice entry;
    for (size_t offset = 0; journal_read(journal, &offset, &entry);) {
        if (entry.kind == NOTICE_STEP) {
            timings_observe_step(&owner->timings, entry.row_count);
            continue;
        }
        job *target = entry.owner;
        if (entry.kind == NOTICE_EVENT)
            record_event(target, &entry);
        else
            target->awaits_abort = false;
        if (!target->has_news)
            SLIST_INSERT_HEAD(&with_news, target, news_link);
        target->has_news = true;
    }

    for (job *next = SLIST_FIRST(&with_news); next;) {
        job *target = next;
        next = SLIST_NEXT(target, news_link);
        pass_on_news(target);
    }
}

void jobs_fail(service *owner, const api_error *error)
{
    for (job *next = LIST_FIRST(&owner->jobs); next;) {
        job *target = next;
        next = LIST_NEXT(target, link);
        fail(target, error);
        settle(target);
    }
}

void jobs_destroy(service *owner)
{
    for (job *next = LIST_FIRST(&owner->jobs); next;) {
        job *target = next;
        next = LIST_NEXT(target, link);
        destroy(target);
    }
}
