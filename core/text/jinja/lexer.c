#include "text/jinja/lexer.h"

#include "text/jinja/number.h"
#include "text/jinja/string_literal.h"

#include <string.h>

/* As in Jinja2, every line ends with \n, and the last line's is dropped. */
jinja_lexer jinja_lexer_start(jinja_run *run, text_span source)
{
    jinja_lexer self = {.run = run, .line = 1};
    if (unicode_valid_length(source) < source.length)
        jinja_fail(run, "the template is not UTF-8: convert it to UTF-8");
    char *copy = jinja_allocate(run, source.length);
    if (!copy)
        return self;
    size_t length = 0;
    for (size_t i = 0; i < source.length; i++)
        if (source.bytes[i] == '\r')
            copy[length++] = '\n';
        else if (source.bytes[i] != '\n' || i == 0 || source.bytes[i - 1] != '\r')
            copy[length++] = source.bytes[i];
    length -= length > 0 && copy[length - 1] == '\n';
    self.source = jinja_borrow(run, (text_span){copy, length}, false);
    return self;
}

static jinja_text rest(const jinja_lexer *self)
{
    return jinja_cut(self->source, self->at, self->source.length);
}

/* NUL beyond the end. */
static char byte_at(const jinja_lexer *self, size_t at)
{
    return (char)(at < self->source.length ? jinja_span(self->source).bytes[at] : '\0');
}

static bool is_next(const jinja_lexer *self, size_t skipped, const char *wanted)
{
    for (size_t i = 0; wanted[i]; i++)
        if (byte_at(self, self->at + skipped + i) != wanted[i])
            return false;
    return true;
}

static void skip(jinja_lexer *self, size_t length)
{
    for (; length; length--)
        self->line += byte_at(self, self->at++) == '\n';
}

static void skip_space(jinja_lexer *self)
{
    skip(self, rest(self).length - jinja_strip(self->run, rest(self), JINJA_LEFT, NULL).length);
}

static jinja_token take(jinja_lexer *self, jinja_token_kind kind, size_t length)
{
    const jinja_token token = {kind, self->line, jinja_string(jinja_cut(rest(self), 0, length))};
    skip(self, length);
    return token;
}

/* The -, + or NUL that says what becomes of the white space beside a tag. */
static char sign_at(const jinja_lexer *self, size_t at)
{
    const char byte = byte_at(self, at);
    return (char)(byte == '-' || byte == '+' ? byte : '\0');
}

/* Takes the end of a tag or comment, whose sign has been skipped. */
static jinja_token close_tag(jinja_lexer *self, char sign)
{
    const bool is_block = !is_next(self, 0, "}}");
    const jinja_token token = take(self, LEXED_SYMBOL, 2);
    if (sign == '-')
        skip_space(self);
    else if (!sign && is_block && is_next(self, 0, "\n"))
        skip(self, 1);
    self->tag_end = NULL;
    return token;
}

static jinja_token take_string(jinja_lexer *self)
{
    size_t end = self->at + 1;
    while (end < self->source.length && byte_at(self, end) != byte_at(self, self->at))
        end += byte_at(self, end) == '\\' ? 2 : 1;
    if (end >= self->source.length)
        return (jinja_token){.value = jinja_fail(self->run, "a string is not closed")};
    jinja_token token = take(self, LEXED_LITERAL, end + 1 - self->at);
    const jinja_text spelling = token.value.text;
    token.value.text = jinja_unescape(self->run, jinja_cut(spelling, 1, spelling.length - 1));
    return token;
}

static size_t name_length(jinja_text text)
{
    size_t length = 0;
    while (length < text.length && character_is_word(jinja_character_at(text, length).code))
        length += jinja_character_at(text, length).length;
    return length;
}

static jinja_token take_symbol(jinja_lexer *self)
{
    static const char *const pairs[] = {"==", "!=", "<=", ">=", "//", "**"};
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        if (is_next(self, 0, pairs[i]))
            return take(self, LEXED_SYMBOL, 2);
    self->open_braces += is_next(self, 0, "{");
    self->open_braces -= is_next(self, 0, "}") && self->open_braces > 0;
    /* The parser reports a character that means nothing. */
    return take(self, LEXED_SYMBOL, jinja_character_at(self->source, self->at).length);
}

static jinja_token next_in_tag(jinja_lexer *self)
{
    skip_space(self);
    self->run->line = self->line;
    if (self->at == self->source.length)
        return take(self, LEXED_END, 0);

    const char sign = sign_at(self, self->at);
    if (self->open_braces == 0 && is_next(self, sign != '\0', self->tag_end) &&
        (sign != '+' || self->tag_end[0] == '%')) {
        skip(self, sign != '\0');
        return close_tag(self, sign);
    }
    if (is_next(self, 0, "'") || is_next(self, 0, "\""))
        return take_string(self);

    /* rows.0.1 holds two indices, and no float. */
    const bool follows_dot = byte_at(self, self->at - 1) == '.';
    const size_t digits = jinja_number_length(jinja_span(rest(self)), follows_dot);
    if (digits) {
        jinja_token token = take(self, LEXED_LITERAL, digits);
        token.value = jinja_read_number(self->run, jinja_span(token.value.text));
        return token;
    }
    const size_t letters = name_length(rest(self));
    return letters ? take(self, LEXED_NAME, letters) : take_symbol(self);
}

static size_t distance_to_tag(const jinja_lexer *self)
{
    size_t distance = 0;
    while (distance < rest(self).length && !is_next(self, distance, "{{") &&
           !is_next(self, distance, "{%") && !is_next(self, distance, "{#"))
        distance++;
    return distance;
}

/* A block or a comment takes the indentation before it along. */
static jinja_token take_data(jinja_lexer *self, size_t length)
{
    const bool begins_line = self->at == 0 || byte_at(self, self->at - 1) == '\n';
    jinja_token token = take(self, LEXED_DATA, length);
    const jinja_text data = token.value.text;
    const jinja_text solid = jinja_strip(self->run, data, JINJA_RIGHT, NULL);
    const char sign = sign_at(self, self->at + 2);
    if (sign == '-') {
        token.value.text = solid;
    } else if (!sign && (is_next(self, 0, "{%") || is_next(self, 0, "{#"))) {
        const size_t newline = jinja_find_last(self->run, data, span_of("\n"));
        const size_t line_start = newline == SIZE_MAX ? 0 : newline + 1;
        if (solid.length <= line_start && (line_start > 0 || begins_line))
            token.value.text = jinja_cut(data, 0, line_start);
    }
    return token;
}

static void skip_comment(jinja_lexer *self)
{
    const size_t end = jinja_find(self->run, self->source, self->at, span_of("#}"));
    if (end == SIZE_MAX) {
        jinja_fail(self->run, "a comment is not closed");
        return;
    }
    const char sign = (char)(end > self->at ? sign_at(self, end - 1) : '\0');
    skip(self, end - self->at);
    close_tag(self, sign);
}

jinja_token jinja_lexer_next(jinja_lexer *self)
{
    while (self->at < self->source.length && jinja_spend(self->run, 1)) {
        if (self->tag_end)
            return next_in_tag(self);
        const size_t distance = distance_to_tag(self);
        if (distance)
            return take_data(self, distance);

        self->run->line = self->line;
        const jinja_token opening = take(self, LEXED_SYMBOL, 2);
        skip(self, sign_at(self, self->at) != '\0');
        if (!jinja_text_is(opening.value.text, "{#")) {
            self->tag_end = jinja_text_is(opening.value.text, "{{") ? "}}" : "%}";
            return opening;
        }
        skip_comment(self);
    }
    return take(self, LEXED_END, 0);
}
