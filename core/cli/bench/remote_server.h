/* Calls to some OpenAI server, each on a connection of its own. */
#ifndef TENON_CLI_BENCH_REMOTE_SERVER_H
#define TENON_CLI_BENCH_REMOTE_SERVER_H

#include "server/tls.h"
#include "text/buffer.h"

#include <event2/event.h>
#include <event2/http.h>

/* Starts as {0}. */
typedef struct remote_server {
    struct event_base *loop;
    tls_context *tls; /* or NULL */
    char host[256], authority[272];
    char root[512]; /* the path before /v1 */
    uint16_t port;
    char authorization[1024]; /* or empty */
    uint32_t timeout;         /* seconds of silence; set by the owner */
} remote_server;

/* `api_key` may be NULL. */
tenon_status remote_open(remote_server *self, const char *url, const char *api_key,
                         tenon_error *error);
void remote_close(remote_server *self);

/* Its owner sets the first three, and keeps it in place until remote_call_free. */
typedef struct remote_call {
    void (*on_data)(void *context); /* may drain `received`; or NULL */
    void (*on_end)(void *context);  /* once, and it must not free the call */
    void *context;

    struct evbuffer *received;
    int status; /* 0 until the headers have come */
    bool is_whole;
    struct evhttp_connection *connection;
} remote_call;

/* A POST of JSON or, with an empty body, a GET. */
tenon_status remote_call_start(remote_call *call, const remote_server *server, const char *path,
                               text_span body, tenon_error *error);
/* Once it has ended: fails unless the whole reply came, with status 200. */
tenon_status remote_call_check(const remote_call *call, tenon_error *error);
void remote_call_free(remote_call *call);

/* The first that /v1/models lists, which the caller frees. */
tenon_status remote_first_model(const remote_server *self, char **name, tenon_error *error);

#endif
