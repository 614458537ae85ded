#include "text/protobuf.h"

#include <string.h>

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5,
};

static bool take_bytes(text_span *message, uint64_t count, text_span *bytes)
{
    if (count > message->length)
        return false;
    *bytes = span_slice(*message, 0, (size_t)count);
    *message = span_slice(*message, (size_t)count, message->length);
    return true;
}

static bool take_varint(text_span *message, uint64_t *value)
{
    *value = 0;
    text_span next;
    for (unsigned shift = 0; shift < 64 && take_bytes(message, 1, &next); shift += 7) {
        *value |= (uint64_t)(next.bytes[0] & 0x7F) << shift;
        if (!(next.bytes[0] & 0x80))
            return true;
    }
    return false;
}

static bool take_field(text_span *message, protobuf_field *field)
{
    uint64_t tag;
    if (!take_varint(message, &tag))
        return false;
    *field = (protobuf_field){.number = tag >> 3, .bytes = span_of("")};
    const uint64_t wire = tag & 7;
    if (wire == WIRE_VARINT)
        return take_varint(message, &field->value);
    if (wire == WIRE_BYTES)
        return take_varint(message, &field->value) &&
               take_bytes(message, field->value, &field->bytes);

    text_span bits;
    if ((wire != WIRE_32_BITS && wire != WIRE_64_BITS) ||
        !take_bytes(message, wire == WIRE_32_BITS ? 4 : 8, &bits))
        return false;
    memcpy(&field->value, bits.bytes, bits.length);
    return true;
}

tenon_status protobuf_next(text_span *message, protobuf_field *field, tenon_error *error)
{
    if (!take_field(message, field))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "this is cut off, or no SentencePiece model: download it again");
    return TENON_OK;
}
