#include "text/buffer.h"

#include <stdlib.h>
#include <string.h>

text_span span_of(const char *terminated)
{
    return (text_span){terminated, strlen(terminated)};
}

text_span span_slice(text_span text, size_t start, size_t end)
{
    return (text_span){text.bytes + start, end - start};
}

bool span_starts_with(text_span text, text_span start)
{
    return text.length >= start.length && memcmp(text.bytes, start.bytes, start.length) == 0;
}

size_t span_find(text_span text, size_t from, text_span wanted)
{
    for (size_t at = from; at < text.length; at++)
        if (text.bytes[at] == wanted.bytes[0] &&
            span_starts_with(span_slice(text, at, text.length), wanted))
            return at;
    return text.length;
}

text_span buffer_span(const text_buffer *buffer)
{
    return (text_span){buffer->bytes ? buffer->bytes : "", buffer->length};
}

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (items && needed <= *capacity)
        return items;
    const size_t wanted = needed + *capacity + 16;
    char *grown = reallocarray(items, wanted, item_bytes);
    if (!grown)
        return NULL;
    memset(grown + *capacity * item_bytes, 0, (wanted - *capacity) * item_bytes);
    *capacity = wanted;
    return grown;
}

size_t slots_for(size_t count)
{
    size_t slots = 2;
    while (slots < 2 * count)
        slots *= 2;
    return slots;
}

tenon_status buffer_reserve(text_buffer *buffer, size_t extra, tenon_error *error)
{
    char *bytes = array_grow(buffer->bytes, &buffer->capacity, buffer->length + extra, 1);
    if (!bytes)
        return FAIL_NO_MEMORY(error, "text");
    buffer->bytes = bytes;
    return TENON_OK;
}

tenon_status buffer_append(text_buffer *buffer, text_span text, tenon_error *error)
{
    TENON_TRY(buffer_reserve(buffer, text.length, error));
    memcpy(buffer->bytes + buffer->length, text.bytes, text.length);
    buffer->length += text.length;
    return TENON_OK;
}

tenon_status buffer_append_replaced(text_buffer *buffer, text_span text, text_span from,
                                    text_span to, tenon_error *error)
{
    for (size_t start = 0;;) {
        const size_t found = span_find(text, start, from);
        TENON_TRY(buffer_append(buffer, span_slice(text, start, found), error));
        if (found == text.length)
            return TENON_OK;
        TENON_TRY(buffer_append(buffer, to, error));
        start = found + from.length;
    }
}
