#include "text/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    CODE_BITS = 21,
    POSITION_BITS = 35,
    LONGEST_DECOMPOSITION = 18, /* U+FDFA */
};

character character_first(text_span text)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    if (bytes[0] < 0x80)
        return (character){bytes[0], 1};
    int32_t code;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes, (utf8proc_ssize_t)text.length, &code);
    return length > 0 ? (character){code, (size_t)length} : (character){-1, 1};
}

character character_last(text_span text)
{
    size_t start = text.length - 1;
    while (start > 0 && ((uint8_t)text.bytes[start] & 0xC0) == 0x80)
        start--;
    return character_first(span_slice(text, start, text.length));
}

bool character_is_space(int32_t code)
{
    const utf8proc_category_t category = utf8proc_category(code);
    return (code >= '\t' && code <= '\r') || code == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

/* Letters, marks, digits, letter-like numbers, connectors and the two joiners. */
bool character_is_word(int32_t code)
{
    const utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || code == 0x200C || code == 0x200D;
}

size_t unicode_valid_length(text_span text)
{
    size_t at = 0;
    while (at < text.length) {
        const character next = character_first(span_slice(text, at, text.length));
        if (next.code < 0)
            break;
        at += next.length;
    }
    return at;
}

typedef struct code_list {
    int32_t *codes;
    size_t count, capacity;
} code_list;

static bool decompose(text_span text, utf8proc_option_t options, code_list *list)
{
    for (size_t at = 0; at < text.length;) {
        /* One spare, for the terminator that utf8proc_reencode writes. */
        int32_t *codes = array_grow(list->codes, &list->capacity,
                                    list->count + LONGEST_DECOMPOSITION + 1, sizeof *codes);
        if (!codes)
            return false;
        list->codes = codes;
        const character next = character_first(span_slice(text, at, text.length));
        list->count += (size_t)utf8proc_decompose_char(next.code, codes + list->count,
                                                       LONGEST_DECOMPOSITION, options, NULL);
        at += next.length;
    }
    return true;
}

static uint64_t combining_class(int32_t code)
{
    return (uint64_t)utf8proc_get_property(code)->combining_class;
}

static int compare_keys(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool sort_marks(int32_t *marks, size_t count)
{
    uint64_t *keys = calloc(count, sizeof *keys);
    if (!keys)
        return false;
    for (size_t i = 0; i < count; i++)
        keys[i] =
            (combining_class(marks[i]) << POSITION_BITS | i) << CODE_BITS | (uint64_t)marks[i];
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        marks[i] = (int32_t)(keys[i] & ((1U << CODE_BITS) - 1));
    free(keys);
    return true;
}

/* utf8proc's own ordering takes quadratic time over a run of marks, which any client can send. */
static bool order_marks(code_list *list)
{
    for (size_t start = 0, end = 0; start < list->count; start = ++end) {
        while (end < list->count && combining_class(list->codes[end]))
            end++;
        if (end - start > 1 && !sort_marks(list->codes + start, end - start))
            return false;
    }
    return true;
}

static bool is_ascii(text_span text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)text.bytes[i] >= 0x80)
            return false;
    return true;
}

tenon_status unicode_append_normalized(text_buffer *buffer, text_span text, unicode_form form,
                                       tenon_error *error)
{
    if (is_ascii(text))
        return buffer_append(buffer, text, error);

    const utf8proc_option_t options = UTF8PROC_STABLE | (form.compatibility ? UTF8PROC_COMPAT : 0) |
                                      (form.composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
    code_list list = {0};
    tenon_status status;
    if (decompose(text, options, &list) && order_marks(&list)) {
        /* Composes, and leaves UTF-8 where the codes were. */
        const utf8proc_ssize_t length =
            utf8proc_reencode(list.codes, (utf8proc_ssize_t)list.count, options);
        status = buffer_append(buffer, (text_span){(char *)list.codes, (size_t)length}, error);
    } else {
        status = FAIL_NO_MEMORY(error, "normalizing text");
    }
    free(list.codes);
    return status;
}
