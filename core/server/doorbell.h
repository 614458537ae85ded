/* Lets any thread have a function called on the HTTP thread. Rings that come together merge. */
#ifndef TENON_SERVER_DOORBELL_H
#define TENON_SERVER_DOORBELL_H

#include "base/error.h"

#include <event2/event.h>

/* Starts as {0}, and stays in place once open. */
typedef struct doorbell {
    struct event *event;
    int descriptor;
    void (*on_ring)(void *context);
    void *context;
} doorbell;

tenon_status doorbell_open(doorbell *self, struct event_base *loop, void (*on_ring)(void *context),
                           void *context, tenon_error *error);
void doorbell_close(doorbell *self);
/* Never blocks. */
void doorbell_ring(const doorbell *self);

#endif
