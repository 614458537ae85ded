/* Takes the place of tls.c in a build without OpenSSL. No context ever exists. */
#include "server/tls.h"

tenon_status tls_open_client(tls_context **opened, tenon_error *error)
{
    *opened = NULL;
    return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                      "this build has no TLS: install libssl-dev and build again");
}

tenon_status tls_open_server(const char *certificate_file, const char *key_file,
                             tls_context **opened, tenon_error *error)
{
    (void)certificate_file;
    (void)key_file;
    return tls_open_client(opened, error);
}

void tls_close(tls_context *self)
{
    (void)self;
}

struct bufferevent *tls_accept(tls_context *self, struct event_base *loop)
{
    (void)self;
    (void)loop;
    return NULL;
}

struct bufferevent *tls_connect(tls_context *self, struct event_base *loop, const char *host)
{
    (void)host;
    return tls_accept(self, loop);
}
