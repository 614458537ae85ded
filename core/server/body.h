/* A request's body as JSON, within bounds. */
#ifndef TENON_SERVER_BODY_H
#define TENON_SERVER_BODY_H

#include "server/api_error.h"

#include <json_object.h>

/* Starts as {0}. Texts that share one also share the bounds. */
typedef struct json_tally {
    size_t containers, values;
} json_tally;

/* An object, which the caller frees with json_object_put; or NULL. Its strings are UTF-8, in which
 * an escaped half of a surrogate pair has become U+FFFD. */
json_object *body_parse(text_span body, json_tally *tally, api_error *error);

#endif
