/* Who may call: the API keys, and the web origins that browsers let through. */
#ifndef TENON_SERVER_ACCESS_H
#define TENON_SERVER_ACCESS_H

#include "config/settings.h"
#include "server/exchange.h"
#include "server/name_list.h"

/* Starts as {0}. */
typedef struct access_rules {
    name_list keys, origins;
    bool allows_credentials;
} access_rules;

tenon_status access_read(access_rules *self, const tenon_settings *settings, tenon_error *error);
void access_free(access_rules *self);

/* True also if the server has no key. */
bool access_has_key(const access_rules *self, const exchange *client);
/* Adds the CORS headers that the request's origin has earned, if any. */
void access_grant_origin(const access_rules *self, exchange *client);

#endif
