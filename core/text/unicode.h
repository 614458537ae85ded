/* UTF-8 and character classes, from utf8proc. */
#ifndef TENON_TEXT_UNICODE_H
#define TENON_TEXT_UNICODE_H

#include "text/buffer.h"

typedef struct character {
    int32_t code;  /* negative for a byte that begins no character */
    size_t length; /* in bytes, at least 1 */
} character;

/* The first and last character of a text that is not empty. */
character character_first(text_span text);
character character_last(text_span text);

bool character_is_space(int32_t code);
bool character_is_word(int32_t code);

/* How many bytes at the start of the text are well-formed UTF-8. */
size_t unicode_valid_length(text_span text);

typedef struct unicode_form {
    bool compatibility; /* the K of NFKC */
    bool composed;      /* its C */
} unicode_form;

tenon_status unicode_append_normalized(text_buffer *buffer, text_span text, unicode_form form,
                                       tenon_error *error);

#endif
