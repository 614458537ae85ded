#ifndef TENON_TEXT_TOKEN_LIST_H
#define TENON_TEXT_TOKEN_LIST_H

#include "text/tokenizer.h"

tenon_status token_list_append(token_list *list, const uint32_t *ids, size_t count,
                               tenon_error *error);

#endif
