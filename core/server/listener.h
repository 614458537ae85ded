/* The server's socket, and the HTTP parser behind it. */
#ifndef TENON_SERVER_LISTENER_H
#define TENON_SERVER_LISTENER_H

#include "config/settings.h"
#include "server/exchange.h"
#include "server/tls.h"

typedef struct listener {
    /* Set by the owner. */
    void (*on_request)(void *context, exchange *client);
    void *context;
    exchange_group *exchanges;

    struct evhttp *http;
    tls_context *tls; /* or NULL */
} listener;

tenon_status listener_open(listener *self, struct event_base *loop, const tenon_settings *settings,
                           tenon_error *error);
/* Closes every connection. Also for a listener that failed to open. */
void listener_close(listener *self);

/* Each connection takes a descriptor, and the usual soft limit is 1,024. */
void raise_descriptor_limit(void);

#endif
