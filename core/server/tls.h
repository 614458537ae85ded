/* TLS under libevent's connections. A build without OpenSSL has tls_absent.c, which refuses. */
#ifndef TENON_SERVER_TLS_H
#define TENON_SERVER_TLS_H

#include "base/error.h"

#include <event2/bufferevent.h>

typedef struct tls_context tls_context;

/* PEM files. Without a key file, the key is in the certificate's. */
tenon_status tls_open_server(const char *certificate_file, const char *key_file,
                             tls_context **opened, tenon_error *error);
/* Trusts the system's authorities, or those of SSL_CERT_FILE. */
tenon_status tls_open_client(tls_context **opened, tenon_error *error);
void tls_close(tls_context *self); /* takes NULL */

/* Connections that have no socket yet; NULL if memory runs out. */
struct bufferevent *tls_accept(tls_context *self, struct event_base *loop);
struct bufferevent *tls_connect(tls_context *self, struct event_base *loop, const char *host);

#endif
