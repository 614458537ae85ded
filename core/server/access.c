#include "server/access.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

static bool allows_every_origin(const access_rules *self)
{
    return name_list_has(&self->origins, span_of("*"));
}

static tenon_status read_keys(access_rules *self, const char *api_key, tenon_error *error)
{
    if (api_key) {
        TENON_TRY(name_list_read(&self->keys, "api_key", api_key, error));
        if (self->keys.count == 0)
            return TENON_FAIL(error, TENON_ERROR_SETTING, "api_key holds no key: give one");
        return TENON_OK;
    }
    /* A deployment that moves from vLLM must not lose its lock. */
    const char *inherited = getenv("VLLM_API_KEY");
    if (!inherited || !*inherited)
        return TENON_OK;
    log_write(TENON_LOG_NOTICE, "api_key is taken from VLLM_API_KEY");
    return name_list_add(&self->keys, inherited, error);
}

tenon_status access_read(access_rules *self, const tenon_settings *settings, tenon_error *error)
{
    TENON_TRY(read_keys(self, settings->api_key, error));
    TENON_TRY(name_list_read(&self->origins, "allowed_origins", settings->allowed_origins, error));
    self->allows_credentials = settings->allow_credentials;
    if (self->allows_credentials && (self->origins.count == 0 || allows_every_origin(self)))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "allow_credentials needs allowed_origins to name each origin");
    return TENON_OK;
}

void access_free(access_rules *self)
{
    name_list_free(&self->keys);
    name_list_free(&self->origins);
}

/* Its time does not depend on which bytes agree. */
static bool is_same_secret(text_span given, text_span secret)
{
    volatile size_t difference = given.length ^ secret.length;
    for (size_t i = 0; i < given.length; i++)
        difference |= (uint8_t)(given.bytes[i] ^ secret.bytes[i % secret.length]);
    return difference == 0;
}

bool access_has_key(const access_rules *self, const exchange *client)
{
    static const char scheme[] = "Bearer ";
    const char *header = exchange_header(client, "Authorization");
    bool has_key = self->keys.count == 0;
    if (header && strncasecmp(header, scheme, strlen(scheme)) == 0)
        for (size_t i = 0; i < self->keys.count; i++)
            has_key |=
                is_same_secret(span_of(header + strlen(scheme)), span_of(self->keys.names[i]));
    return has_key;
}

void access_grant_origin(const access_rules *self, exchange *client)
{
    if (self->origins.count == 0)
        return;
    exchange_add_header(client, "Vary", "Origin");
    const char *origin = allows_every_origin(self) ? "*" : exchange_header(client, "Origin");
    if (!origin || !name_list_has(&self->origins, span_of(origin)))
        return;

    exchange_add_header(client, "Access-Control-Allow-Origin", origin);
    exchange_add_header(client, "Access-Control-Expose-Headers", "Retry-After");
    if (self->allows_credentials)
        exchange_add_header(client, "Access-Control-Allow-Credentials", "true");
    if (exchange_method(client) != EVHTTP_REQ_OPTIONS)
        return;
    const char *wanted = exchange_header(client, "Access-Control-Request-Headers");
    if (wanted)
        exchange_add_header(client, "Access-Control-Allow-Headers", wanted);
    exchange_add_header(client, "Access-Control-Allow-Methods", "GET, POST");
    exchange_add_header(client, "Access-Control-Max-Age", "600");
}
