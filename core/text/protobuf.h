/* Walks the fields of a Protocol Buffers message, which is all that tokenizer.model calls for. */
#ifndef TENON_TEXT_PROTOBUF_H
#define TENON_TEXT_PROTOBUF_H

#include "text/buffer.h"

typedef struct protobuf_field {
    uint64_t number;
    uint64_t value;  /* of an integer; the bits of a float */
    text_span bytes; /* of a string or a nested message */
} protobuf_field;

/* Takes the first field off a message that is not empty. */
tenon_status protobuf_next(text_span *message, protobuf_field *field, tenon_error *error);

#endif
