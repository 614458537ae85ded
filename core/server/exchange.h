/* One HTTP request and its reply, with libevent's traps kept inside. HTTP thread only. */
#ifndef TENON_SERVER_EXCHANGE_H
#define TENON_SERVER_EXCHANGE_H

#include "server/api_error.h"

#include <event2/buffer.h>
#include <event2/http.h>

/* What all exchanges of a server share. */
typedef struct exchange_group {
    struct timeval timeout; /* for a client that neither sends nor reads */
    size_t open_count;      /* an exchange is open until its last byte has left, or its client */
    uint64_t replies[STATUS_LIMIT];
} exchange_group;

typedef struct exchange exchange;

/* Answers by itself, and gives NULL, if memory runs out. */
exchange *exchange_open(exchange_group *group, struct evhttp_request *request);

enum evhttp_cmd_type exchange_method(const exchange *self);
/* Without the query, and still percent-encoded. */
const char *exchange_path(const exchange *self);
/* NULL if the request has none. */
const char *exchange_header(const exchange *self, const char *name);
struct evbuffer *exchange_body(const exchange *self);

void exchange_add_header(exchange *self, const char *name, const char *value);

/* Each of these ends the exchange, which must not be used again. */
void exchange_reply(exchange *self, http_status status, const char *content_type, text_span body);
void exchange_reply_json(exchange *self, json_writer *body); /* frees the body */
void exchange_reply_error(exchange *self, const api_error *error);
void exchange_refuse(exchange *self, http_status status, const char *message);

/* Whoever answers later. Neither call comes from inside a function of this file. */
typedef struct exchange_holder {
    void (*on_drained)(void *context); /* all that was streamed has left */
    void (*on_closed)(void *context);  /* the client is gone, and the exchange with it */
    void *context;
} exchange_holder;

void exchange_hold(exchange *self, exchange_holder holder);

/* A reply of server-sent events, on a held exchange. */
void exchange_stream_begin(exchange *self);
/* How much more should be written before on_drained. */
size_t exchange_stream_room(const exchange *self);
/* False if memory ran out. */
bool exchange_stream_write(exchange *self, text_span events);
void exchange_stream_end(exchange *self);

#endif
