#include "json_mutator.h"

#include "target.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORDS = 4096,
    WORD_CAPACITY = 64,
    MAX_VALUE_BYTES = 2048,
    ATTEMPTS = 8,
};

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

// clang-format off
static const char *const edge_values[] = {
    "0", "1", "2", "3", "4", "7", "8", "16", "32", "64", "255", "256", "513", "65536", "1048576",
    "1073741824", "2147483647", "2147483648", "4294967295", "4294967296", "9223372036854775807",
    "18446744073709551615", "-1", "-2147483649", "-9223372036854775808", "0.5", "-0.0", "1e-45",
    "1e-300", "1e30", "1e39", "1e308", "1e999", "NaN", "-Infinity", "true", "false", "null", "\"\"",
    "\" \"", "\"\\u0000\"", "\"\\ud800\"", "\"\\u00e9\\n\"", "[]", "{}", "[[]]", "[{}]", "[null]",
    "[0]", "[\"\"]", "[1,1]",
};
// clang-format on

static char words[MAX_WORDS][WORD_CAPACITY] = {"\"\""};
static size_t word_count = 1;

typedef struct text {
    uint8_t *bytes;
    size_t size, capacity;
    unsigned short random[3];
} text;

typedef struct span {
    size_t start, end;
} span;

void json_mutator_load_words(const char *path)
{
    FILE *file = fopen(path, "r");
    PROMISE(file);
    for (; word_count < MAX_WORDS && fgets(words[word_count], WORD_CAPACITY, file); word_count++)
        words[word_count][strcspn(words[word_count], "\n")] = '\0';
    fclose(file);
}

static size_t draw(text *self, size_t count)
{
    return (size_t)nrand48(self->random) % count;
}

/* Where the value at `at` ends: before the comma or bracket that follows it. */
static size_t value_end(const text *self, size_t at)
{
    size_t depth = 0;
    for (bool is_quoted = false; at < self->size; at++) {
        const uint8_t next = self->bytes[at];
        if (is_quoted && next == '\\')
            at++;
        else if (next == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            continue;
        else if (next == '[' || next == '{')
            depth++;
        else if (next == ']' || next == '}' ? depth-- == 0 : next == ',' && depth == 0)
            return at;
    }
    return 0;
}

static bool follows_key(const text *self, size_t at)
{
    return at >= 2 && memcmp(self->bytes + at - 2, "\":", 2) == 0;
}

/* A member's value or an array's item; or, after a comma, a whole member. */
static span pick(text *self)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        size_t at = 1 + draw(self, self->size);
        const bool wants_item = draw(self, 4) == 0;
        while (at < self->size && !follows_key(self, at) &&
               !(wants_item && (self->bytes[at - 1] == '[' || self->bytes[at - 1] == ',')))
            at++;
        const size_t end = value_end(self, at);
        if (end > at && end - at < MAX_VALUE_BYTES)
            return (span){at, end};
    }
    return (span){0};
}

static size_t replace(text *self, span old, const void *bytes, size_t size)
{
    const size_t total = self->size - (old.end - old.start) + size;
    if (total > self->capacity)
        return 0;
    memmove(self->bytes + old.start + size, self->bytes + old.end, self->size - old.end);
    memcpy(self->bytes + old.start, bytes, size);
    return total;
}

/* Writes an edge value, a word, or a value from elsewhere in the text. Returns its length. */
static size_t invent(text *self, char value[MAX_VALUE_BYTES])
{
    const span other = draw(self, 3) == 0 ? pick(self) : (span){0};
    if (other.end) {
        memcpy(value, self->bytes + other.start, other.end - other.start);
        return other.end - other.start;
    }
    return (size_t)snprintf(value, MAX_VALUE_BYTES, "%s",
                            draw(self, 3) ? edge_values[draw(self, ARRAY_LENGTH(edge_values))]
                                          : words[draw(self, word_count)]);
}

static size_t add_member(text *self, span before)
{
    char member[WORD_CAPACITY + 2 + MAX_VALUE_BYTES];
    size_t size = (size_t)snprintf(member, sizeof member, ",%s:", words[draw(self, word_count)]);
    size += invent(self, member + size);
    return replace(self, (span){before.end, before.end}, member, size);
}

static size_t repeat(text *self, span item)
{
    uint8_t copy[1 + MAX_VALUE_BYTES] = {','};
    memcpy(copy + 1, self->bytes + item.start, item.end - item.start);
    return replace(self, (span){item.end, item.end}, copy, 1 + item.end - item.start);
}

static size_t change_bytes(text *self, span value)
{
    if (value.end - value.start > 2 && self->bytes[value.start] == '"')
        value = (span){value.start + 1, value.end - 1};
    uint8_t copy[2 * MAX_VALUE_BYTES];
    const size_t size = value.end - value.start;
    memcpy(copy, self->bytes + value.start, size);
    return replace(self, value, copy, LLVMFuzzerMutate(copy, size, size + WORD_CAPACITY));
}

size_t json_mutate(uint8_t *bytes, size_t size, size_t capacity, uint64_t seed)
{
    text self = {.bytes = bytes, .size = size, .capacity = capacity};
    memcpy(self.random, &seed, sizeof self.random);
    const span value = size ? pick(&self) : (span){0};
    if (!value.end)
        return 0;
    const size_t choice = draw(&self, 4);
    if (choice == 0)
        return change_bytes(&self, value);
    if (choice == 1)
        return follows_key(&self, value.start) ? add_member(&self, value) : repeat(&self, value);
    if (choice == 2 && bytes[value.start - 1] == ',')
        return replace(&self, (span){value.start - 1, value.end}, "", 0);
    char other[MAX_VALUE_BYTES];
    return replace(&self, value, other, invent(&self, other));
}
