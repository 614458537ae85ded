/* Borrowed and growing runs of bytes. Text may hold NUL, so neither is terminated. */
#ifndef TENON_TEXT_BUFFER_H
#define TENON_TEXT_BUFFER_H

#include "base/error.h"

typedef struct text_span {
    const char *bytes;
    size_t length;
} text_span;

/* Starts as {0}; its owner frees `bytes`. */
typedef struct text_buffer {
    char *bytes;
    size_t length, capacity;
} text_buffer;

text_span span_of(const char *terminated);
text_span span_slice(text_span text, size_t start, size_t end);
bool span_starts_with(text_span text, text_span start);
/* The offset of the first `wanted` at or after `from`, or text.length. */
size_t span_find(text_span text, size_t from, text_span wanted);

text_span buffer_span(const text_buffer *buffer);
/* Makes room for `extra` bytes after the present ones. */
tenon_status buffer_reserve(text_buffer *buffer, size_t extra, tenon_error *error);
tenon_status buffer_append(text_buffer *buffer, text_span text, tenon_error *error);
/* `from` must not be empty. */
tenon_status buffer_append_replaced(text_buffer *buffer, text_span text, text_span from,
                                    text_span to, tenon_error *error);

/* Like realloc, but amortized, and new items are zero. On NULL, `items` is still the caller's. */
void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes);

/* The size of a hash table that `count` entries fill at most by half: a power of two. */
size_t slots_for(size_t count);

#endif
