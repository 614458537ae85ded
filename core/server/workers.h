/* Threads for whatever takes time in proportion to a request: parsing, templates, tokenizing and
 * writing a whole reply. */
#ifndef TENON_SERVER_WORKERS_H
#define TENON_SERVER_WORKERS_H

#include "server/doorbell.h"

#include <stdatomic.h>
#include <sys/queue.h>

/* It belongs to the workers from workers_submit until `done`. */
typedef struct task {
    void (*run)(void *context);  /* on a worker */
    void (*done)(void *context); /* then on the HTTP thread */
    void *context;
    atomic_bool is_cancelled; /* skips `run`, if that has not begun */
    STAILQ_ENTRY(task) link;
} task;

typedef struct workers workers;

tenon_status workers_start(struct event_base *loop, uint32_t count, workers **started,
                           tenon_error *error);
/* Waits for the tasks that are running, and calls no `done`. Takes NULL. */
void workers_stop(workers *self);
void workers_submit(workers *self, task *work);

#endif
