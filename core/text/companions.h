/* tokenizer_config.json, and the two older files that it replaced. */
#ifndef TENON_TEXT_COMPANIONS_H
#define TENON_TEXT_COMPANIONS_H

#include "text/formats.h"

/* Either may be NULL. */
typedef struct companions {
    json_object *config;
    json_object *special_tokens_map;
} companions;

/* `self` starts as {0}, and is to be freed even on failure. */
tenon_status companions_load(companions *self, const char *folder, tenon_error *error);
void companions_free(companions *self);

/* The spelling of a named token, such as "bos_token". Borrowed, and empty if there is none. */
text_span companions_token(const companions *self, const char *name);

/* Adds the tokens that they name, and settles BOS, EOS and the frame. */
tenon_status companions_apply(const companions *self, const char *folder,
                              const tokenizer_format *format, tokenizer *target,
                              tenon_error *error);

#endif
