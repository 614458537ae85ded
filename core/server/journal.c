/* Each notice is followed by its top tokens, their log-probabilities, its text and its message,
 * and then by padding that keeps the next one's arrays aligned. */
#include "server/journal.h"

#include <string.h>
#include <sys/param.h>

static char *put(char *place, const void *bytes, size_t length)
{
    return length ? mempcpy(place, bytes, length) : place;
}

tenon_status journal_write(text_buffer *journal, const notice *entry, tenon_error *error)
{
    const tenon_event *event = &entry->event;
    const size_t token_bytes = event->top_count * sizeof(int32_t);
    const size_t logprob_bytes = event->top_count * sizeof(float);
    const size_t message_bytes = event->message ? strlen(event->message) + 1 : 0;
    const size_t size =
        roundup(sizeof *entry + token_bytes + logprob_bytes + event->text.length + message_bytes,
                sizeof(int32_t));
    TENON_TRY(buffer_reserve(journal, size, error));

    char *place = put(journal->bytes + journal->length, entry, sizeof *entry);
    place = put(place, event->top_tokens, token_bytes);
    place = put(place, event->top_logprobs, logprob_bytes);
    place = put(place, event->text.bytes, event->text.length);
    put(place, event->message, message_bytes);
    journal->length += size;
    return TENON_OK;
}

static const void *take(const text_buffer *journal, size_t *offset, size_t length)
{
    *offset += length;
    return journal->bytes + *offset - length;
}

bool journal_read(const text_buffer *journal, size_t *offset, notice *entry)
{
    if (*offset == journal->length)
        return false;
    memcpy(entry, take(journal, offset, sizeof *entry), sizeof *entry);
    tenon_event *event = &entry->event;
    event->top_tokens = take(journal, offset, event->top_count * sizeof(int32_t));
    event->top_logprobs = take(journal, offset, event->top_count * sizeof(float));
    event->text.bytes = take(journal, offset, event->text.length);
    if (event->message)
        event->message = take(journal, offset, strlen(journal->bytes + *offset) + 1);
    *offset = roundup(*offset, sizeof(int32_t));
    return true;
}
