#include "text/jinja/text.h"

#include <string.h>
#include <utf8proc.h>

/* Bytes below `used` never change, so the one text that ends there can grow in place. That keeps a
 * template linear when it gathers its whole output with `+`. */
typedef struct text_store {
    char *bytes;
    bool *quoted;          /* NULL if none is */
    size_t used, capacity; /* both 0 for borrowed bytes */
} text_store;

jinja_text jinja_borrow(jinja_run *run, text_span bytes, bool quoted)
{
    text_store *store = jinja_allocate(run, sizeof *store + (quoted ? bytes.length : 0));
    if (!store)
        return (jinja_text){0};
    *store = (text_store){.bytes = (char *)bytes.bytes};
    if (quoted)
        store->quoted = memset(store + 1, true, bytes.length);
    return (jinja_text){.store = store, .length = (uint32_t)bytes.length};
}

text_span jinja_span(jinja_text text)
{
    return (text_span){text.store ? text.store->bytes + text.start : "", text.length};
}

const bool *jinja_quoted(jinja_text text)
{
    return text.store && text.store->quoted ? text.store->quoted + text.start : NULL;
}

bool jinja_is_quoted_at(jinja_text text, size_t at)
{
    const bool *quoted = jinja_quoted(text);
    return quoted && quoted[at];
}

bool jinja_text_is(jinja_text text, const char *word)
{
    return text.length == strlen(word) && memcmp(jinja_span(text).bytes, word, text.length) == 0;
}

jinja_text jinja_cut(jinja_text text, size_t start, size_t end)
{
    return (jinja_text){text.store, text.start + (uint32_t)start, (uint32_t)(end - start)};
}

character jinja_character_at(jinja_text text, size_t at)
{
    return character_first(span_slice(jinja_span(text), at, text.length));
}

size_t jinja_find(jinja_run *run, jinja_text text, size_t from, text_span wanted)
{
    const char *bytes = jinja_span(text).bytes;
    const char *found = memmem(bytes + from, text.length - from, wanted.bytes, wanted.length);
    const size_t end = found ? (size_t)(found - bytes) : text.length;
    return jinja_spend_on_bytes(run, end - from + wanted.length) && found ? end : SIZE_MAX;
}

size_t jinja_find_last(jinja_run *run, jinja_text text, text_span wanted)
{
    const char *bytes = jinja_span(text).bytes;
    if (wanted.length == 0)
        return text.length;
    for (size_t end = text.length; end >= wanted.length && jinja_spend(run, 1); end--) {
        const size_t start = end - wanted.length;
        if (bytes[start] == wanted.bytes[0] && jinja_spend_on_bytes(run, wanted.length) &&
            memcmp(bytes + start, wanted.bytes, wanted.length) == 0)
            return start;
    }
    return SIZE_MAX;
}

/* `marks` may be NULL, and then all bytes are as `quoted` says. */
static void write_to(text_store *store, text_span bytes, const bool *marks, bool quoted)
{
    memcpy(store->bytes + store->used, bytes.bytes, bytes.length);
    if (marks)
        memcpy(store->quoted + store->used, marks, bytes.length);
    else
        memset(store->quoted + store->used, quoted, bytes.length);
    store->used += bytes.length;
}

static void extend(jinja_run *run, jinja_text *text, text_span more, const bool *marks, bool quoted)
{
    if (more.length == 0 || !jinja_spend_on_bytes(run, more.length))
        return;
    text_store *store = text->store;
    if (!store || text->start + text->length != store->used ||
        store->used + more.length > store->capacity) {
        const size_t capacity = (text->length + more.length) * 3 / 2 + 16;
        store = jinja_allocate(run, sizeof *store + 2 * capacity);
        if (!store)
            return;
        char *bytes = (char *)(store + 1);
        *store = (text_store){bytes, (bool *)(bytes + capacity), 0, capacity};
        write_to(store, jinja_span(*text), jinja_quoted(*text), false);
        *text = (jinja_text){.store = store, .length = text->length};
    }
    write_to(store, more, marks, quoted);
    text->length += (uint32_t)more.length;
}

void jinja_append(jinja_run *run, jinja_text *text, jinja_text more)
{
    if (text->length == 0)
        *text = more;
    else
        extend(run, text, jinja_span(more), jinja_quoted(more), false);
}

void jinja_append_span(jinja_run *run, jinja_text *text, text_span more, bool quoted)
{
    extend(run, text, more, NULL, quoted);
}

void jinja_append_own(jinja_run *run, jinja_text *text, const char *more)
{
    extend(run, text, span_of(more), NULL, false);
}

void jinja_append_code(jinja_run *run, jinja_text *text, int32_t code, bool quoted)
{
    uint8_t bytes[4];
    const size_t length = (size_t)utf8proc_encode_char(code, bytes);
    extend(run, text, (text_span){(char *)bytes, length}, NULL, quoted);
}

static bool begins_character(char byte)
{
    return ((uint8_t)byte & 0xC0) != 0x80;
}

size_t jinja_character_count(jinja_run *run, jinja_text text)
{
    const char *bytes = jinja_span(text).bytes;
    size_t count = 0;
    for (size_t at = 0; at < text.length; at++)
        count += begins_character(bytes[at]);
    jinja_spend_on_bytes(run, 2 * (size_t)text.length);
    return count;
}

size_t jinja_character_offset(jinja_run *run, jinja_text text, size_t index)
{
    const char *bytes = jinja_span(text).bytes;
    size_t at = 0;
    while (at < text.length && !(begins_character(bytes[at]) && index-- == 0))
        at++;
    jinja_spend_on_bytes(run, 2 * at);
    return at;
}

bool jinja_is_space(int32_t code)
{
    return character_is_space(code) || (code >= 0x1C && code <= 0x1F);
}

static bool is_stripped(jinja_run *run, jinja_text text, size_t at, const jinja_text *characters)
{
    const character here = jinja_character_at(text, at);
    if (!characters)
        return jinja_spend(run, 1) && jinja_is_space(here.code);
    const text_span spelling = span_slice(jinja_span(text), at, at + here.length);
    return jinja_find(run, *characters, 0, spelling) != SIZE_MAX;
}

jinja_text jinja_strip(jinja_run *run, jinja_text text, jinja_sides sides,
                       const jinja_text *characters)
{
    while ((sides & JINJA_LEFT) && text.length && is_stripped(run, text, 0, characters))
        text = jinja_cut(text, jinja_character_at(text, 0).length, text.length);
    while ((sides & JINJA_RIGHT) && text.length) {
        const size_t last = text.length - character_last(jinja_span(text)).length;
        if (!is_stripped(run, text, last, characters))
            break;
        text = jinja_cut(text, 0, last);
    }
    return text;
}
