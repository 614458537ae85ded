#include "text/jinja/string_literal.h"

#include "text/jinja/value.h"

#include <string.h>
#include <utf8proc.h>

/* Reads up to `most` digits, and returns how many there were. */
static size_t read_digits(text_span text, uint32_t base, size_t most, uint32_t *code)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*code = 0; count < most && count < text.length; count++) {
        const char byte = text.bytes[count];
        const char *digit = memchr(digits, byte >= 'A' && byte <= 'F' ? byte | 0x20 : byte, base);
        if (!digit)
            break;
        *code = *code * base + (uint32_t)(digit - digits);
    }
    return count;
}

/* `after` follows a backslash, and is not empty. Returns how much of it belongs to the escape. */
static size_t append_escape(jinja_run *run, jinja_text *out, text_span after)
{
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char letter = after.bytes[0];
    const char *named = memchr(letters, letter, sizeof letters - 1);
    const size_t hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint32_t code = '\\'; /* an unknown escape keeps its backslash */
    size_t length = 0;
    if (letter == '\n')
        return 1;
    if (named) {
        code = (uint32_t)meanings[named - letters];
        length = 1;
    } else if (letter >= '0' && letter <= '7') {
        length = read_digits(after, 8, 3, &code);
    } else if (hex_digits) {
        length = 1 + read_digits(span_slice(after, 1, after.length), 16, hex_digits, &code);
        if (length != 1 + hex_digits)
            jinja_fail(run, "the escape \\%c needs %zu hexadecimal digits", letter, hex_digits);
    } else if (letter == 'N') {
        jinja_refuse(run, "the escape \\N");
    }
    if (code > INT32_MAX || !utf8proc_codepoint_valid((int32_t)code))
        jinja_refuse(run, "the escape of U+%04X, which is no character,", code);
    else
        jinja_append_code(run, out, (int32_t)code, false);
    return length;
}

jinja_text jinja_unescape(jinja_run *run, jinja_text spelling)
{
    jinja_text out = {0};
    size_t copied = 0;
    for (size_t at; (at = jinja_find(run, spelling, copied, span_of("\\"))) != SIZE_MAX;) {
        jinja_append(run, &out, jinja_cut(spelling, copied, at));
        const text_span after = span_slice(jinja_span(spelling), at + 1, spelling.length);
        copied = at + 1 + append_escape(run, &out, after);
    }
    jinja_append(run, &out, jinja_cut(spelling, copied, spelling.length));
    return jinja_borrow(run, jinja_span(out), false);
}
