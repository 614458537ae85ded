/* The one thread that loads and steps the engine. Between steps it trades lists with the HTTP
 * thread under a short lock, so nothing that a client does can make the device wait. */
#ifndef TENON_SERVER_ENGINE_THREAD_H
#define TENON_SERVER_ENGINE_THREAD_H

#include "server/doorbell.h"
#include "server/journal.h"
#include "server/request.h"

#include <sys/queue.h>

typedef struct engine_thread engine_thread;

/* A request on its way through the engine. It must last until each of its choices has had its
 * TENON_EVENT_END and, if it was aborted, until NOTICE_ABORT_TAKEN. */
typedef struct engine_order engine_order;

/* NULL if memory runs out. `request` is borrowed, and `owner` comes back in each notice. */
engine_order *engine_order_create(const api_request *request, void *owner);
void engine_order_destroy(engine_order *order); /* takes NULL */

/* What the HTTP thread last heard. */
typedef struct engine_report {
    const tenon_engine *engine; /* NULL while it loads */
    tenon_statistics statistics;
    tenon_status failure; /* final */
    tenon_error failure_cause;
} engine_report;

/* Runs on the HTTP thread, with the notices since the call before. */
typedef void engine_listener(void *context, const engine_report *report,
                             const text_buffer *journal);

tenon_status engine_thread_start(struct event_base *loop, const tenon_settings *settings,
                                 engine_listener *listener, void *context, engine_thread **started,
                                 tenon_error *error);
/* Closes the engine. False if the thread did not end in time: then it, the settings and all orders
 * are still in use, and the process can only exit. Takes NULL. */
bool engine_thread_stop(engine_thread *self, uint32_t patience_seconds);

void engine_thread_submit(engine_thread *self, engine_order *order);
/* At most once for an order. */
void engine_thread_abort(engine_thread *self, engine_order *order);

/* How long the present step has taken; 0 between steps. */
double engine_thread_step_seconds(const engine_thread *self);

#endif
