#include "engine/stop_text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

tenon_status stop_text_init(stop_text *self, const tenon_request *request, size_t piece_bytes,
                            tenon_error *error)
{
    size_t longest = 1;
    for (uint32_t i = 0; i < request->stop_string_count; i++)
        longest = MAX(longest, request->stop_strings[i].length);

    *self = (stop_text){
        .stops = request->stop_strings,
        .stop_count = request->stop_string_count,
        .includes_stop = request->include_stop,
        .buffer = malloc(longest + piece_bytes),
    };
    return self->buffer ? TENON_OK : FAIL_NO_MEMORY(error, "a completion's text");
}

void stop_text_destroy(stop_text *self)
{
    free(self->buffer);
    *self = (stop_text){0};
}

char *stop_text_next_piece(stop_text *self)
{
    self->length -= self->released;
    memmove(self->buffer, self->buffer + self->released, self->length);
    self->released = 0;
    return self->buffer + self->length;
}

/* The stop string that ends first beyond `old_length`, and the longest among equals: so the cut
 * does not depend on how the text fell into tokens. */
static bool find_stop(const stop_text *self, size_t old_length, size_t *start, size_t *end)
{
    *start = *end = SIZE_MAX;
    for (uint32_t i = 0; i < self->stop_count; i++) {
        const tenon_text stop = self->stops[i];
        const size_t from = old_length - MIN(old_length, stop.length - 1);
        const char *found =
            memmem(self->buffer + from, self->length - from, stop.bytes, stop.length);
        if (!found)
            continue;
        const size_t offset = (size_t)(found - self->buffer);
        if (offset + stop.length < *end || (offset + stop.length == *end && offset < *start)) {
            *start = offset;
            *end = offset + stop.length;
        }
    }
    return *end != SIZE_MAX;
}

/* The longest end of the buffer with which a stop string begins. */
static size_t doubtful_length(const stop_text *self)
{
    size_t longest = 0;
    for (uint32_t i = 0; i < self->stop_count; i++) {
        const tenon_text stop = self->stops[i];
        for (size_t length = MIN(self->length, stop.length - 1); length > longest; length--)
            if (memcmp(self->buffer + self->length - length, stop.bytes, length) == 0) {
                longest = length;
                break;
            }
    }
    return longest;
}

bool stop_text_accept(stop_text *self, size_t piece_length, bool may_stop, tenon_text *certain)
{
    const size_t old_length = self->length;
    self->length += piece_length;

    size_t start = 0;
    size_t end = 0;
    const bool stops = may_stop && find_stop(self, old_length, &start, &end);
    if (stops)
        self->length = self->includes_stop ? end : start;
    self->released = self->length - (stops ? 0 : doubtful_length(self));
    *certain = (tenon_text){self->buffer, self->released};
    return stops;
}

tenon_text stop_text_finish(stop_text *self, size_t piece_length)
{
    self->length += piece_length;
    self->released = self->length;
    return (tenon_text){self->buffer, self->released};
}
