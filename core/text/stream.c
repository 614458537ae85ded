#include "text/pipeline.h"

#include <string.h>

static const char replacement[3] = {'\xEF', '\xBF', '\xBD'}; /* U+FFFD */

/* Zero for a byte that begins no character. */
static size_t character_length(uint8_t lead)
{
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    return lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
}

/* The second byte has narrower limits where it could make an overlong form, a surrogate, or a code
 * above U+10FFFF. */
static bool continues_character(const text_stream *stream, uint8_t byte)
{
    const uint8_t lead = stream->pending_count == 1 ? stream->pending[0] : 0;
    const uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    const uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    return byte >= lowest && byte <= highest;
}

size_t text_stream_finish(text_stream *stream, char *text)
{
    if (stream->pending_count == 0)
        return 0;
    stream->pending_count = 0;
    memcpy(text, replacement, sizeof replacement);
    return sizeof replacement;
}

/* Writes at most two replacement characters. */
static size_t push_byte(text_stream *stream, uint8_t byte, char *text)
{
    const bool is_stripped = stream->at_start && byte == ' ';
    stream->at_start = false;
    if (is_stripped)
        return 0;

    const size_t written = continues_character(stream, byte) ? 0 : text_stream_finish(stream, text);
    stream->pending[stream->pending_count++] = byte;
    const size_t length = character_length(stream->pending[0]);
    if (length == 0)
        return written + text_stream_finish(stream, text + written);
    if (stream->pending_count < length)
        return written;
    memcpy(text + written, stream->pending, length);
    stream->pending_count = 0;
    return written + length;
}

static text_span visible_bytes(const text_stream *stream, uint32_t id)
{
    if (stream->skip_special && tokenizer_is_special(stream->tokenizer, id))
        return span_of("");
    return decoder_bytes(&stream->tokenizer->decoder, id);
}

size_t text_stream_max_bytes(const tokenizer *self)
{
    return (self->decoder.longest + 1) * sizeof replacement;
}

text_stream text_stream_start(const tokenizer *self, bool skip_special, const uint32_t *context,
                              size_t context_count)
{
    text_stream stream = {.tokenizer = self,
                          .skip_special = skip_special,
                          .at_start = self->decoder.strips_first_space};
    char discarded[2 * sizeof replacement];
    for (size_t i = 0; i < context_count; i++) {
        const text_span token = visible_bytes(&stream, context[i]);
        for (size_t at = 0; at < token.length; at++)
            push_byte(&stream, (uint8_t)token.bytes[at], discarded);
    }
    return stream;
}

size_t text_stream_push(text_stream *stream, uint32_t id, char *text)
{
    const text_span token = visible_bytes(stream, id);
    size_t written = 0;
    for (size_t at = 0; at < token.length; at++)
        written += push_byte(stream, (uint8_t)token.bytes[at], text + written);
    return written;
}
