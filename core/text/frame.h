/* The post-processor: the tokens that a model expects around a text. */
#ifndef TENON_TEXT_FRAME_H
#define TENON_TEXT_FRAME_H

#include "base/json.h"
#include "text/tokenizer.h"

/* Starts as {0}, and is to be freed even if reading fails. */
typedef struct text_frame {
    token_list before, after;
} text_frame;

tenon_status frame_read(text_frame *self, const json_object *root, uint32_t vocabulary_size,
                        tenon_error *error);
void frame_free(text_frame *self);

#endif
