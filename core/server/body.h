/* A request's body as JSON, within bounds. */
#ifndef TENON_SERVER_BODY_H
#define TENON_SERVER_BODY_H

#include "server/api_error.h"

#include <json_object.h>

/* An object, which the caller frees with json_object_put; or NULL. Its strings are UTF-8, in which
 * an escaped half of a surrogate pair has become U+FFFD. */
json_object *body_parse(text_span body, api_error *error);

#endif
