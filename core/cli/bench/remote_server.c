#include "cli/bench/remote_server.h"

#include "base/json.h"
#include "config/text.h"

#include <event2/buffer.h>
#include <string.h>

static void cut_ending(char *text, const char *ending)
{
    if (text_ends_with(text, ending))
        text[strlen(text) - strlen(ending)] = '\0';
}

static tenon_status read_url(remote_server *self, const struct evhttp_uri *url, tenon_error *error)
{
    const char *scheme = url ? evhttp_uri_get_scheme(url) : NULL;
    const char *host = url ? evhttp_uri_get_host(url) : NULL;
    const bool is_secure = scheme && strcmp(scheme, "https") == 0;
    if (!scheme || (!is_secure && strcmp(scheme, "http") != 0) || !host || !*host ||
        evhttp_uri_get_userinfo(url) || evhttp_uri_get_query(url))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--base-url must look like http://HOST:PORT or https://HOST/PATH");
    const int port = evhttp_uri_get_port(url);
    self->port = (uint16_t)(port >= 0 ? port : is_secure ? 443 : 80);
    snprintf(self->authority, sizeof self->authority, port >= 0 ? "%s:%d" : "%s", host, port);
    snprintf(self->host, sizeof self->host, "%s", host + (host[0] == '['));
    cut_ending(self->host, "]");
    snprintf(self->root, sizeof self->root, "%s", evhttp_uri_get_path(url));
    cut_ending(self->root, "/");
    cut_ending(self->root, "/v1");
    return is_secure ? tls_open_client(&self->tls, error) : TENON_OK;
}

tenon_status remote_open(remote_server *self, const char *url, const char *api_key,
                         tenon_error *error)
{
    struct evhttp_uri *parsed = evhttp_uri_parse(url);
    const tenon_status status = read_url(self, parsed, error);
    if (parsed)
        evhttp_uri_free(parsed);
    TENON_TRY(status);
    if (api_key)
        snprintf(self->authorization, sizeof self->authorization, "Bearer %s", api_key);

    /* The default clock is too coarse to time arrivals by. */
    struct event_config *config = event_config_new();
    if (config) {
        event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
        self->loop = event_base_new_with_config(config);
        event_config_free(config);
    }
    return self->loop ? TENON_OK : FAIL_NO_MEMORY(error, "the client");
}

void remote_close(remote_server *self)
{
    if (self->loop)
        event_base_free(self->loop);
    tls_close(self->tls);
}

static void on_chunk(struct evhttp_request *request, void *context)
{
    remote_call *call = context;
    call->status = evhttp_request_get_response_code(request);
    evbuffer_add_buffer(call->received, evhttp_request_get_input_buffer(request));
    if (call->on_data && call->status == HTTP_OK)
        call->on_data(call->context);
}

static void on_done(struct evhttp_request *request, void *context)
{
    remote_call *call = context;
    if (request)
        on_chunk(request, call);
    call->is_whole = request != NULL;
    call->on_end(call->context);
}

static struct evhttp_connection *open_connection(const remote_server *server)
{
    struct bufferevent *secure =
        server->tls ? tls_connect(server->tls, server->loop, server->host) : NULL;
    if (server->tls && !secure)
        return NULL;
    return evhttp_connection_base_bufferevent_new(server->loop, NULL, secure, server->host,
                                                  server->port);
}

tenon_status remote_call_start(remote_call *call, const remote_server *server, const char *path,
                               text_span body, tenon_error *error)
{
    call->received = evbuffer_new();
    call->connection = call->received ? open_connection(server) : NULL;
    struct evhttp_request *request = call->connection ? evhttp_request_new(on_done, call) : NULL;
    if (!request)
        return FAIL_NO_MEMORY(error, "a request");
    evhttp_connection_set_timeout(call->connection, (int)server->timeout);
    evhttp_request_set_chunked_cb(request, on_chunk);

    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Host", server->authority);
    evhttp_add_header(headers, "Content-Type", "application/json");
    if (server->authorization[0])
        evhttp_add_header(headers, "Authorization", server->authorization);
    evbuffer_add(evhttp_request_get_output_buffer(request), body.bytes, body.length);

    char target[2 * sizeof server->root];
    snprintf(target, sizeof target, "%s%s", server->root, path);
    if (evhttp_make_request(call->connection, request,
                            body.length ? EVHTTP_REQ_POST : EVHTTP_REQ_GET, target) != 0)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "cannot open a connection: raise `ulimit -Hn`, or lower "
                          "--max-concurrency");
    return TENON_OK;
}

tenon_status remote_call_check(const remote_call *call, tenon_error *error)
{
    if (call->status == 0)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "no reply came: check that a server runs at --base-url, and for https "
                          "that its certificate is trusted");
    if (call->status != HTTP_OK) {
        char start[300] = "";
        evbuffer_copyout(call->received, start, sizeof start - 1);
        return TENON_FAIL(error, TENON_ERROR_IO, "status %d: %s", call->status, start);
    }
    if (!call->is_whole)
        return TENON_FAIL(error, TENON_ERROR_IO, "the reply was cut off, or outlasted --timeout");
    return TENON_OK;
}

void remote_call_free(remote_call *call)
{
    if (call->connection)
        evhttp_connection_free(call->connection);
    if (call->received)
        evbuffer_free(call->received);
}

static tenon_status read_first_model(struct evbuffer *listing, char **name, tenon_error *error)
{
    json_object *root = NULL;
    TENON_TRY(json_parse((const char *)evbuffer_pullup(listing, -1), evbuffer_get_length(listing),
                         &root, error));
    const json_object *models = json_member(root, "data");
    json_object *id = json_object_is_type(models, json_type_array)
                          ? json_member(json_object_array_get_idx(models, 0), "id")
                          : NULL;
    *name = id ? strdup(json_object_get_string(id)) : NULL;
    json_object_put(root);
    return *name ? TENON_OK : TENON_FAIL(error, TENON_ERROR_IO, "it lists no model: give --model");
}

static void stop_loop(void *loop)
{
    event_base_loopexit(loop, NULL);
}

tenon_status remote_first_model(const remote_server *self, char **name, tenon_error *error)
{
    remote_call call = {.on_end = stop_loop, .context = self->loop};
    tenon_status status = remote_call_start(&call, self, "/v1/models", span_of(""), error);
    if (status == TENON_OK) {
        event_base_dispatch(self->loop);
        status = remote_call_check(&call, error);
    }
    if (status == TENON_OK)
        status = read_first_model(call.received, name, error);
    if (status != TENON_OK)
        error_prefix(error, "%s%s/v1/models", self->authority, self->root);
    remote_call_free(&call);
    return status;
}
