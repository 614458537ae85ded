/* The bytes that each token stands for, worked out once so that decoding is only copying. */
#ifndef TENON_TEXT_DECODER_H
#define TENON_TEXT_DECODER_H

#include "base/json.h"
#include "text/vocabulary.h"

/* Decoders must come in this order, each at most once. Only then can tokens be decoded singly. */
typedef enum decoder_stage {
    STAGE_NONE,
    STAGE_REPLACE,
    STAGE_BYTE_FALLBACK,
    STAGE_FUSE,
    STAGE_STRIP,
} decoder_stage;

/* Starts as {0}, and is to be freed even if reading fails. */
typedef struct decoder {
    decoder_stage stage;
    bool byte_level, byte_fallback, strips_first_space;
    text_buffer from, to; /* of Replace */

    text_buffer bytes;
    size_t *offsets; /* [size + 1], in `bytes` */
    uint32_t size;
    size_t longest;
} decoder;

tenon_status decoder_read(decoder *self, const json_object *root, tenon_error *error);
/* Fills the table. An added token hides the word with its id. */
tenon_status decoder_finish(decoder *self, const vocabulary *words, const vocabulary *added,
                            tenon_error *error);
void decoder_free(decoder *self);

text_span decoder_bytes(const decoder *self, uint32_t id); /* empty for an unknown id */

#endif
