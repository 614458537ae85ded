#include "server/engine_thread.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* One prompt of an order, which the engine knows as a request. */
typedef struct ticket {
    engine_order *order;
    uint64_t id;
} ticket;

struct engine_order {
    const api_request *request;
    void *owner;
    engine_thread *thread;
    STAILQ_ENTRY(engine_order) arrival_link, abort_link;
    ticket tickets[];
};

STAILQ_HEAD(order_list, engine_order);

struct engine_thread {
    const tenon_settings *settings;
    engine_listener *listener;
    void *context;
    doorbell bell;
    pthread_t thread;
    _Atomic double step_began_at; /* 0 between steps */

    /* Shared, under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t has_orders;
    struct order_list arrivals, aborts;
    bool is_stopping;
    engine_report posted_report;
    text_buffer posted;

    /* The engine thread's. */
    tenon_engine *engine;
    engine_report report;
    text_buffer written;

    /* The HTTP thread's. */
    text_buffer delivered;
};

engine_order *engine_order_create(const api_request *request, void *owner)
{
    engine_order *order = calloc(1, sizeof *order + request->prompt_count * sizeof(ticket));
    if (order) {
        order->request = request;
        order->owner = owner;
    }
    return order;
}

void engine_order_destroy(engine_order *order)
{
    free(order);
}

static void swap_journals(text_buffer *left, text_buffer *right)
{
    const text_buffer former = *left;
    *left = *right;
    *right = former;
}

/* ---- On the engine thread ---- */

/* A lost notice would leave a request open for ever, so that fails the server. */
static void note(engine_thread *self, notice entry)
{
    entry.time = clock_seconds();
    if (self->report.failure == TENON_OK)
        self->report.failure = journal_write(&self->written, &entry, &self->report.failure_cause);
}

static void on_event(void *context, const tenon_event *event)
{
    const ticket *source = context;
    const engine_order *order = source->order;
    note(order->thread, (notice){.kind = NOTICE_EVENT,
                                 .owner = order->owner,
                                 .prompt = (uint32_t)(source - order->tickets),
                                 .event = *event});
}

static void add_prompt(engine_thread *self, engine_order *order, uint32_t index)
{
    ticket *added = &order->tickets[index];
    added->order = order;
    tenon_request request = api_request_for_engine(order->request, index);
    request.on_event = on_event;
    request.context = added;

    tenon_error cause;
    if (tenon_engine_add(self->engine, &request, &added->id, &cause) == TENON_OK)
        return;
    tenon_event end = {
        .kind = TENON_EVENT_END, .finish = TENON_FINISH_ERROR, .message = cause.message};
    for (; end.completion < request.n; end.completion++)
        on_event(added, &end);
}

/* Sleeps while there is nothing to do. False once the thread should end. */
static bool take_orders(engine_thread *self)
{
    struct order_list arrivals = STAILQ_HEAD_INITIALIZER(arrivals);
    struct order_list aborts = STAILQ_HEAD_INITIALIZER(aborts);
    const bool is_busy = tenon_engine_is_busy(self->engine);
    pthread_mutex_lock(&self->lock);
    while (!is_busy && !self->is_stopping && STAILQ_EMPTY(&self->arrivals) &&
           STAILQ_EMPTY(&self->aborts))
        pthread_cond_wait(&self->has_orders, &self->lock);
    STAILQ_CONCAT(&arrivals, &self->arrivals);
    STAILQ_CONCAT(&aborts, &self->aborts);
    const bool is_stopping = self->is_stopping;
    pthread_mutex_unlock(&self->lock);

    for (engine_order *order = STAILQ_FIRST(&arrivals); order;
         order = STAILQ_NEXT(order, arrival_link))
        for (uint32_t i = 0; i < order->request->prompt_count; i++)
            add_prompt(self, order, i);
    for (engine_order *order = STAILQ_FIRST(&aborts); order;
         order = STAILQ_NEXT(order, abort_link)) {
        for (uint32_t i = 0; i < order->request->prompt_count; i++)
            tenon_engine_abort(self->engine, order->tickets[i].id);
        note(self, (notice){.kind = NOTICE_ABORT_TAKEN, .owner = order->owner});
    }
    return !is_stopping;
}

static void step(engine_thread *self)
{
    tenon_error cause;
    self->step_began_at = clock_seconds();
    const tenon_status status = tenon_engine_step(self->engine, &cause);
    self->step_began_at = 0;
    if (status != TENON_OK) {
        self->report.failure = status;
        self->report.failure_cause = cause;
    }

    tenon_statistics *statistics = &self->report.statistics;
    const uint64_t earlier_rows = statistics->computed_tokens;
    tenon_engine_statistics(self->engine, statistics);
    const uint32_t row_count = (uint32_t)(statistics->computed_tokens - earlier_rows);
    if (row_count > 0)
        note(self, (notice){.kind = NOTICE_STEP, .row_count = row_count});
}

static void post(engine_thread *self)
{
    engine_report *report = &self->report;
    pthread_mutex_lock(&self->lock);
    if (self->posted.length == 0)
        swap_journals(&self->posted, &self->written);
    else if (report->failure == TENON_OK)
        report->failure =
            buffer_append(&self->posted, buffer_span(&self->written), &report->failure_cause);
    self->posted_report = *report;
    pthread_mutex_unlock(&self->lock);
    self->written.length = 0;
    doorbell_ring(&self->bell);
}

static void *drive(void *context)
{
    engine_thread *self = context;
    engine_report *report = &self->report;
    pthread_setname_np(pthread_self(), "tenon-engine");
    report->failure = tenon_engine_open(self->settings, &self->engine, &report->failure_cause);
    report->engine = self->engine;
    report->statistics.size = sizeof report->statistics;
    if (self->engine)
        tenon_engine_statistics(self->engine, &report->statistics);
    post(self);

    while (report->failure == TENON_OK && take_orders(self)) {
        step(self);
        post(self);
    }

    /* After a failure, the other threads may still be reading the engine. */
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping)
        pthread_cond_wait(&self->has_orders, &self->lock);
    pthread_mutex_unlock(&self->lock);
    tenon_engine_close(self->engine);
    return NULL;
}

/* ---- On the HTTP thread ---- */

static void deliver(void *context)
{
    engine_thread *self = context;
    self->delivered.length = 0;
    pthread_mutex_lock(&self->lock);
    swap_journals(&self->delivered, &self->posted);
    const engine_report report = self->posted_report;
    pthread_mutex_unlock(&self->lock);
    self->listener(self->context, &report, &self->delivered);
}

static void destroy(engine_thread *self)
{
    doorbell_close(&self->bell);
    pthread_cond_destroy(&self->has_orders);
    pthread_mutex_destroy(&self->lock);
    free(self->posted.bytes);
    free(self->written.bytes);
    free(self->delivered.bytes);
    free(self);
}

tenon_status engine_thread_start(struct event_base *loop, const tenon_settings *settings,
                                 engine_listener *listener, void *context, engine_thread **started,
                                 tenon_error *error)
{
    engine_thread *self = malloc(sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY(error, "the server");
    *self = (engine_thread){.settings = settings, .listener = listener, .context = context};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_orders, NULL);
    STAILQ_INIT(&self->arrivals);
    STAILQ_INIT(&self->aborts);

    tenon_status status = doorbell_open(&self->bell, loop, deliver, self, error);
    const int cause = status == TENON_OK ? pthread_create(&self->thread, NULL, drive, self) : 0;
    if (cause != 0)
        status = TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "cannot start the engine's thread: %s",
                            strerror(cause));
    if (status == TENON_OK)
        *started = self;
    else
        destroy(self);
    return status;
}

bool engine_thread_stop(engine_thread *self, uint32_t patience_seconds)
{
    if (!self)
        return true;
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->has_orders);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += patience_seconds;
    if (pthread_timedjoin_np(self->thread, NULL, &deadline) != 0)
        return false;
    destroy(self);
    return true;
}

void engine_thread_submit(engine_thread *self, engine_order *order)
{
    order->thread = self;
    pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->arrivals, order, arrival_link);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->has_orders);
}

void engine_thread_abort(engine_thread *self, engine_order *order)
{
    pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->aborts, order, abort_link);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->has_orders);
}

double engine_thread_step_seconds(const engine_thread *self)
{
    const double began_at = self->step_began_at;
    return began_at > 0 ? clock_seconds() - began_at : 0;
}
