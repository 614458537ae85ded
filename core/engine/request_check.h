/* The defaults and ranges of a request's fields. */
#ifndef TENON_ENGINE_REQUEST_CHECK_H
#define TENON_ENGINE_REQUEST_CHECK_H

#include "engine/description.h"

#include <tenon/tenon.h>

tenon_request request_defaults(const generation_config *generation);

/* Gives the caller's request in this version's layout, with max_tokens settled and its prompt as
 * ids. It borrows from `given` and `text_tokens`, which the caller frees even after a failure. */
tenon_status request_resolve(const tenon_request *given, const model_description *description,
                             uint32_t max_length, token_list *text_tokens, tenon_request *resolved,
                             tenon_error *error);

tenon_status check_tokens(const char *field, const int32_t *tokens, size_t count,
                          uint32_t vocab_size, tenon_error *error);

#endif
