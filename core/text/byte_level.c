#include "text/byte_level.h"

#include "text/unicode.h"

/* Bytes that print in Latin-1 keep their code. The rest take the codes from U+0100, in order. */
static const struct {
    int32_t first_byte, last_byte, first_code;
} ranges[] = {
    {0x21, 0x7E, 0x21}, {0x00, 0x20, 0x100}, {0x7F, 0xA0, 0x121},
    {0xA1, 0xAC, 0xA1}, {0xAD, 0xAD, 0x143}, {0xAE, 0xFF, 0xAE},
};

static int32_t code_of(uint8_t byte)
{
    size_t i = 0;
    while (i + 1 < ARRAY_LENGTH(ranges) &&
           (byte < ranges[i].first_byte || byte > ranges[i].last_byte))
        i++;
    return ranges[i].first_code + byte - ranges[i].first_byte;
}

/* Negative outside the alphabet. */
static int32_t byte_of(int32_t code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(ranges); i++) {
        const int32_t byte = ranges[i].first_byte + code - ranges[i].first_code;
        if (byte >= ranges[i].first_byte && byte <= ranges[i].last_byte)
            return byte;
    }
    return -1;
}

tenon_status byte_level_append_spelling(text_buffer *buffer, text_span bytes, tenon_error *error)
{
    TENON_TRY(buffer_reserve(buffer, 2 * bytes.length, error));
    for (size_t i = 0; i < bytes.length; i++) {
        const int32_t code = code_of((uint8_t)bytes.bytes[i]);
        if (code >= 0x80)
            buffer->bytes[buffer->length++] = (char)(0xC0 | code >> 6);
        buffer->bytes[buffer->length++] = (char)(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
    }
    return TENON_OK;
}

tenon_status byte_level_append_bytes(text_buffer *buffer, text_span spelling, tenon_error *error)
{
    TENON_TRY(buffer_reserve(buffer, spelling.length, error));
    size_t end = buffer->length;
    for (size_t at = 0; at < spelling.length;) {
        const character next = character_first(span_slice(spelling, at, spelling.length));
        const int32_t byte = byte_of(next.code);
        if (byte < 0)
            return buffer_append(buffer, spelling, error);
        buffer->bytes[end++] = (char)byte;
        at += next.length;
    }
    buffer->length = end;
    return TENON_OK;
}
