/* Small pieces of string handling that settings and their messages need. */
#ifndef TENON_CONFIG_TEXT_H
#define TENON_CONFIG_TEXT_H

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Adds to the string in `text`, as far as its `size` allows. */
__attribute__((format(printf, 3, 4))) void text_append(char *text, size_t size, const char *format,
                                                       ...);

/* Builds "a, b or c" from an empty string. */
void text_append_item(char *text, size_t size, const char *item, bool is_last);

bool text_starts_with(const char *text, const char *start);
bool text_ends_with(const char *text, const char *end);
/* Against a POSIX extended regular expression, which takes memory to compile. */
tenon_status text_match(const char *text, const char *pattern, bool *matches, tenon_error *error);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* Copies the next item of a list, trimmed, and moves the cursor, which may be NULL, past it. Skips
 * empty items, and returns false at the end. */
bool text_next_item(const char **cursor, char separator, char item[PATH_MAX]);

#endif
