#include "server/listener.h"

#include "base/log.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/resource.h>

enum {
    MAX_HEADER_BYTES = 32 << 10,
    BACKLOG = 1 << 16, /* the kernel lowers it to its own limit */
};

void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void on_request(struct evhttp_request *request, void *context)
{
    listener *self = context;
    exchange *client = exchange_open(self->exchanges, request);
    if (client)
        self->on_request(self->context, client);
}

static void resume_accepting(evutil_socket_t unused, short events, void *socket)
{
    (void)unused;
    (void)events;
    evconnlistener_enable(socket);
}

/* Without a pause, the connection that could not be accepted would keep the loop spinning. */
static void on_accept_error(struct evconnlistener *socket, void *context)
{
    (void)context;
    log_write(TENON_LOG_WARNING, "cannot accept a connection (%s): raise `ulimit -Hn`",
              strerror(errno));
    const struct timeval pause = {.tv_sec = 1};
    if (event_base_once(evconnlistener_get_base(socket), -1, EV_TIMEOUT, resume_accepting, socket,
                        &pause) == 0)
        evconnlistener_disable(socket);
}

static tenon_status bind_socket(struct event_base *loop, const tenon_settings *settings,
                                struct evconnlistener **socket, tenon_error *error)
{
    char port[16];
    snprintf(port, sizeof port, "%u", settings->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses = NULL;
    const int lookup = getaddrinfo(settings->host, port, &hints, &addresses);
    if (lookup != 0)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "host %.200s: %s; give an address of this machine", settings->host,
                          gai_strerror(lookup));

    const unsigned options = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    int cause = EADDRNOTAVAIL;
    for (const struct addrinfo *at = addresses; at && !*socket && cause != EADDRINUSE;
         at = at->ai_next) {
        *socket = evconnlistener_new_bind(loop, NULL, NULL, options, BACKLOG, at->ai_addr,
                                          (int)at->ai_addrlen);
        cause = errno;
    }
    freeaddrinfo(addresses);
    if (!*socket)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "cannot listen on %.200s, port %s: %s; choose another host or port",
                          settings->host, port, strerror(cause));

    /* Connections inherit it. A token must not wait for the one before to be acknowledged. */
    setsockopt(evconnlistener_get_fd(*socket), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    evconnlistener_set_error_cb(*socket, on_accept_error);
    return TENON_OK;
}

static void log_address(const listener *self, struct evconnlistener *socket)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST] = "?";
    char port[NI_MAXSERV] = "?";
    if (getsockname(evconnlistener_get_fd(socket), (struct sockaddr *)&address, &length) == 0)
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    const bool is_ipv6 = address.ss_family == AF_INET6;
    log_write(TENON_LOG_NOTICE, "listening on %s://%s%s%s:%s", self->tls ? "https" : "http",
              is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", port);
}

static struct bufferevent *accept_tls(struct event_base *loop, void *tls)
{
    return tls_accept(tls, loop);
}

static void configure_http(listener *self, const tenon_settings *settings)
{
    self->exchanges->timeout = (struct timeval){.tv_sec = settings->client_timeout};
    evhttp_set_timeout_tv(self->http, &self->exchanges->timeout);
    evhttp_set_max_headers_size(self->http, MAX_HEADER_BYTES);
    /* libevent's own refusal is HTML, so it gets only those far over the limit. */
    evhttp_set_max_body_size(self->http, (ev_ssize_t)(2 * settings->max_request_bytes));
    evhttp_set_flags(self->http, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_allowed_methods(self->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                               EVHTTP_REQ_OPTIONS | EVHTTP_REQ_PUT |
                                               EVHTTP_REQ_PATCH | EVHTTP_REQ_DELETE);
    evhttp_set_default_content_type(self->http, NULL);
    evhttp_set_gencb(self->http, on_request, self);
    if (self->tls)
        evhttp_set_bevcb(self->http, accept_tls, self->tls);
}

tenon_status listener_open(listener *self, struct event_base *loop, const tenon_settings *settings,
                           tenon_error *error)
{
    if (settings->ssl_keyfile && !settings->ssl_certfile)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "ssl_keyfile is set: set ssl_certfile too");
    if (settings->ssl_certfile)
        TENON_TRY(
            tls_open_server(settings->ssl_certfile, settings->ssl_keyfile, &self->tls, error));
    self->http = evhttp_new(loop);
    if (!self->http)
        return FAIL_NO_MEMORY(error, "the server");
    configure_http(self, settings);

    struct evconnlistener *socket = NULL;
    TENON_TRY(bind_socket(loop, settings, &socket, error));
    if (!evhttp_bind_listener(self->http, socket)) {
        evconnlistener_free(socket);
        return FAIL_NO_MEMORY(error, "the server");
    }
    log_address(self, socket);
    return TENON_OK;
}

void listener_close(listener *self)
{
    if (self->http)
        evhttp_free(self->http);
    tls_close(self->tls);
}
