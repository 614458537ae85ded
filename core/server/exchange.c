#include "server/exchange.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http_struct.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    STREAM_WINDOW_BYTES = 32 << 10,
    READ_AHEAD_BYTES = 16 << 10, /* of requests that are pipelined behind a held one */
};

struct exchange {
    exchange_group *group;
    struct evhttp_request *request;
    struct bufferevent *socket;
    exchange_holder holder;
};

static void destroy(exchange *self)
{
    self->group->open_count--;
    free(self);
}

static void on_complete(struct evhttp_request *request, void *context)
{
    evhttp_connection_set_closecb(evhttp_request_get_connection(request), NULL, NULL);
    destroy(context);
}

static void on_close(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    exchange *self = context;
    const exchange_holder holder = self->holder;
    /* libevent parts an unanswered request from its connection, and leaves it to us. */
    if (!evhttp_request_get_connection(self->request))
        evhttp_request_free(self->request);
    destroy(self);
    if (holder.on_closed)
        holder.on_closed(holder.context);
}

exchange *exchange_open(exchange_group *group, struct evhttp_request *request)
{
    exchange *self = malloc(sizeof *self);
    if (!self) {
        evhttp_send_error(request, STATUS_UNAVAILABLE, NULL);
        return NULL;
    }
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    *self = (exchange){.group = group,
                       .request = request,
                       .socket = evhttp_connection_get_bufferevent(connection)};
    group->open_count++;
    evhttp_request_set_on_complete_cb(request, on_complete, self);
    evhttp_connection_set_closecb(connection, on_close, self);
    return self;
}

enum evhttp_cmd_type exchange_method(const exchange *self)
{
    return evhttp_request_get_command(self->request);
}

const char *exchange_path(const exchange *self)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(self->request);
    const char *path = uri ? evhttp_uri_get_path(uri) : NULL;
    return path ? path : "";
}

const char *exchange_header(const exchange *self, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(self->request), name);
}

struct evbuffer *exchange_body(const exchange *self)
{
    return evhttp_request_get_input_buffer(self->request);
}

void exchange_add_header(exchange *self, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(self->request), name, value);
}

/* ---- Answering later ---- */

/* libevent sees a disconnect only while it reads, yet exits if its parser gets bytes now, and
 * its read timeout would end a request that is merely waiting. */
void exchange_hold(exchange *self, exchange_holder holder)
{
    self->holder = holder;
    bufferevent_data_cb on_write = NULL;
    bufferevent_event_cb on_event = NULL;
    void *connection = NULL;
    bufferevent_getcb(self->socket, NULL, &on_write, &on_event, &connection);
    bufferevent_setcb(self->socket, NULL, on_write, on_event, connection);
    bufferevent_setwatermark(self->socket, EV_READ, 0, READ_AHEAD_BYTES);
    bufferevent_set_timeouts(self->socket, NULL, &self->group->timeout);
    bufferevent_enable(self->socket, EV_READ);
}

static void release(exchange *self)
{
    if (!self->holder.on_closed)
        return;
    self->holder = (exchange_holder){0};
    bufferevent_disable(self->socket, EV_READ);
    bufferevent_setwatermark(self->socket, EV_READ, 0, 0);
    bufferevent_set_timeouts(self->socket, &self->group->timeout, &self->group->timeout);
}

/* ---- The last bytes ---- */

static _Thread_local bufferevent_data_cb libevent_on_written; /* the same for every connection */

static void on_written(struct bufferevent *socket, void *connection)
{
    if (evbuffer_get_length(bufferevent_get_output(socket)) == 0)
        libevent_on_written(socket, connection);
}

/* Over TLS, libevent reports an empty output late. If a reply's end was added meanwhile, it would
 * take that for sent too, and stop writing. */
static void ignore_stale_writes(struct bufferevent *socket)
{
    bufferevent_data_cb on_read = NULL, on_write = NULL;
    bufferevent_event_cb on_event = NULL;
    void *connection = NULL;
    bufferevent_getcb(socket, &on_read, &on_write, &on_event, &connection);
    if (!on_write || on_write == on_written)
        return;
    libevent_on_written = on_write;
    bufferevent_setcb(socket, on_read, on_written, on_event, connection);
}

/* Ending a reply can free the exchange and its connection at once, so the socket is borrowed. */
static struct bufferevent *begin_ending(exchange *self)
{
    release(self);
    bufferevent_incref(self->socket);
    return self->socket;
}

static void finish_ending(struct bufferevent *socket)
{
    ignore_stale_writes(socket);
    bufferevent_decref(socket);
}

/* ---- Whole replies ---- */

void exchange_reply(exchange *self, http_status status, const char *content_type, text_span body)
{
    struct bufferevent *socket = begin_ending(self);
    if (exchange_method(self) != EVHTTP_REQ_HEAD && body.length > 0 &&
        evbuffer_add(evhttp_request_get_output_buffer(self->request), body.bytes, body.length) != 0)
        status = STATUS_UNAVAILABLE;
    if (content_type)
        exchange_add_header(self, "Content-Type", content_type);
    self->group->replies[status]++;
    const char *phrase = status == STATUS_TOO_MANY ? "Too Many Requests" : NULL;
    evhttp_send_reply(self->request, (int)status, phrase, NULL);
    finish_ending(socket);
}

static void reply_written(exchange *self, http_status status, json_writer *body)
{
    if (body->has_failed)
        exchange_reply(self, STATUS_UNAVAILABLE, "text/plain", span_of("out of memory\n"));
    else
        exchange_reply(self, status, "application/json", buffer_span(&body->text));
    writer_free(body);
}

void exchange_reply_json(exchange *self, json_writer *body)
{
    reply_written(self, STATUS_OK, body);
}

void exchange_reply_error(exchange *self, const api_error *error)
{
    if (error->status == STATUS_TOO_MANY || error->status == STATUS_UNAVAILABLE)
        exchange_add_header(self, "Retry-After", "1");
    json_writer body = {0};
    api_error_emit(&body, error);
    reply_written(self, error->status, &body);
}

void exchange_refuse(exchange *self, http_status status, const char *message)
{
    api_error error = {0};
    api_fail(&error, status, NULL, "%s", message);
    exchange_reply_error(self, &error);
}

/* ---- Streams ---- */

void exchange_stream_begin(exchange *self)
{
    /* HTTP/1.0 has no chunks, so only closing can end the stream. */
    if (self->request->minor == 0)
        evhttp_remove_header(evhttp_request_get_input_headers(self->request), "Connection");
    exchange_add_header(self, "Content-Type", "text/event-stream; charset=utf-8");
    exchange_add_header(self, "Cache-Control", "no-cache");
    exchange_add_header(self, "X-Accel-Buffering", "no");
    self->group->replies[STATUS_OK]++;
    evhttp_send_reply_start(self->request, STATUS_OK, NULL);
}

size_t exchange_stream_room(const exchange *self)
{
    const size_t unsent = evbuffer_get_length(bufferevent_get_output(self->socket));
    return STREAM_WINDOW_BYTES - MIN(unsent, STREAM_WINDOW_BYTES);
}

static void on_drained(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    const exchange *self = context;
    self->holder.on_drained(self->holder.context);
}

bool exchange_stream_write(exchange *self, text_span events)
{
    struct evbuffer *chunk = evhttp_request_get_output_buffer(self->request);
    if (evbuffer_add(chunk, events.bytes, events.length) != 0)
        return false;
    evhttp_send_reply_chunk_with_cb(self->request, chunk, on_drained, self);
    return true;
}

void exchange_stream_end(exchange *self)
{
    struct bufferevent *socket = begin_ending(self);
    evhttp_send_reply_end(self->request);
    finish_ending(socket);
}
