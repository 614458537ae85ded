/* Rewrites text before it is split into words. */
#ifndef TENON_TEXT_NORMALIZER_H
#define TENON_TEXT_NORMALIZER_H

#include "base/json.h"
#include "text/buffer.h"

/* Starts as {0}, and is to be freed even if reading fails. */
typedef struct text_normalizer {
    struct normalizer_step *steps;
    size_t count, capacity;
} text_normalizer;

tenon_status normalizer_read(text_normalizer *self, const json_object *root, tenon_error *error);
void normalizer_free(text_normalizer *self);

/* Points `text` at the result, which lasts until the buffers are used again. */
tenon_status normalizer_apply(const text_normalizer *self, text_span *text, text_buffer buffers[2],
                              tenon_error *error);

/* The same for a later piece of a text, which gets no prefix. */
tenon_status normalizer_continue(const text_normalizer *self, text_span *text,
                                 text_buffer buffers[2], tenon_error *error);

/* Reads a Replace component, of a normalizer or a decoder. The spans are borrowed from it. */
tenon_status replacement_read(const json_object *component, text_span *from, text_span *to,
                              tenon_error *error);

#endif
