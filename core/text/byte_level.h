/* GPT-2's alphabet, which spells each of the 256 bytes with one printable character. */
#ifndef TENON_TEXT_BYTE_LEVEL_H
#define TENON_TEXT_BYTE_LEVEL_H

#include "text/buffer.h"

enum {
    BYTE_LEVEL_CODE_END = 0x144, /* every character of the alphabet lies below */
};

tenon_status byte_level_append_spelling(text_buffer *buffer, text_span bytes, tenon_error *error);
/* A spelling with any character outside the alphabet stands for itself. */
tenon_status byte_level_append_bytes(text_buffer *buffer, text_span spelling, tenon_error *error);

#endif
