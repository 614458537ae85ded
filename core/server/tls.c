#include "server/tls.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

struct tls_context {
    SSL_CTX *openssl;
};

static tenon_status create(const SSL_METHOD *method, tls_context **opened, tenon_error *error)
{
    tls_context *self = malloc(sizeof *self);
    SSL_CTX *openssl = self ? SSL_CTX_new(method) : NULL;
    if (!openssl) {
        free(self);
        return FAIL_NO_MEMORY(error, "TLS");
    }
    SSL_CTX_set_min_proto_version(openssl, TLS1_2_VERSION);
    SSL_CTX_set_options(openssl, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(openssl, SSL_MODE_RELEASE_BUFFERS); /* 34 KB for each idle connection */
    self->openssl = openssl;
    *opened = self;
    return TENON_OK;
}

static tenon_status refuse_file(const char *setting, const char *path, const char *wanted,
                                tenon_error *error)
{
    const unsigned long code = ERR_get_error();
    const char *reason = ERR_GET_LIB(code) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(code))
                                                          : ERR_reason_error_string(code);
    ERR_clear_error();
    return TENON_FAIL(error, TENON_ERROR_SETTING, "%s: cannot use %.200s (%s): give %s", setting,
                      path, reason ? reason : "unreadable", wanted);
}

static tenon_status load_identity(SSL_CTX *openssl, const char *certificate_file,
                                  const char *key_file, tenon_error *error)
{
    SSL_CTX_set_default_passwd_cb_userdata(openssl, ""); /* or it would ask on the terminal */
    if (SSL_CTX_use_certificate_chain_file(openssl, certificate_file) != 1)
        return refuse_file("ssl_certfile", certificate_file, "a PEM certificate chain", error);
    if (SSL_CTX_use_PrivateKey_file(openssl, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(openssl) != 1)
        return refuse_file("ssl_keyfile", key_file, "the certificate's key, as unencrypted PEM",
                           error);
    return TENON_OK;
}

tenon_status tls_open_server(const char *certificate_file, const char *key_file,
                             tls_context **opened, tenon_error *error)
{
    tls_context *self = NULL;
    TENON_TRY(create(TLS_server_method(), &self, error));
    const tenon_status status = load_identity(self->openssl, certificate_file,
                                              key_file ? key_file : certificate_file, error);
    if (status == TENON_OK)
        *opened = self;
    else
        tls_close(self);
    return status;
}

tenon_status tls_open_client(tls_context **opened, tenon_error *error)
{
    TENON_TRY(create(TLS_client_method(), opened, error));
    SSL_CTX_set_verify((*opened)->openssl, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_verify_paths((*opened)->openssl);
    return TENON_OK;
}

void tls_close(tls_context *self)
{
    if (self)
        SSL_CTX_free(self->openssl);
    free(self);
}

static struct bufferevent *wrap(struct event_base *loop, SSL *session,
                                enum bufferevent_ssl_state role)
{
    struct bufferevent *connection =
        session ? bufferevent_openssl_socket_new(loop, -1, session, role, BEV_OPT_CLOSE_ON_FREE)
                : NULL;
    if (connection)
        bufferevent_openssl_set_allow_dirty_shutdown(connection, 1);
    return connection;
}

struct bufferevent *tls_accept(tls_context *self, struct event_base *loop)
{
    return wrap(loop, SSL_new(self->openssl), BUFFEREVENT_SSL_ACCEPTING);
}

struct bufferevent *tls_connect(tls_context *self, struct event_base *loop, const char *host)
{
    SSL *session = SSL_new(self->openssl);
    if (session && (!SSL_set1_host(session, host) || !SSL_set_tlsext_host_name(session, host))) {
        SSL_free(session);
        return NULL;
    }
    return wrap(loop, session, BUFFEREVENT_SSL_CONNECTING);
}
