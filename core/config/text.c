#include "config/text.h"

#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char white_space[] = " \t\r\n\f\v";

void text_append(char *text, size_t size, const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

void text_append_item(char *text, size_t size, const char *item, bool is_last)
{
    const char *separator = is_last ? " or " : ", ";
    text_append(text, size, "%s%s", *text ? separator : "", item);
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_ends_with(const char *text, const char *end)
{
    const size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

tenon_status text_match(const char *text, const char *pattern, bool *matches, tenon_error *error)
{
    regex_t compiled;
    int result = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (result == 0) {
        result = regexec(&compiled, text, 0, NULL, 0);
        regfree(&compiled);
    }
    *matches = result == 0;
    return result == REG_ESPACE ? FAIL_NO_MEMORY(error, "checking a setting") : TENON_OK;
}

char *text_trim(char *text)
{
    text += strspn(text, white_space);
    size_t length = strlen(text);
    while (length > 0 && strchr(white_space, text[length - 1]))
        text[--length] = '\0';
    return text;
}

bool text_next_item(const char **cursor, char separator, char item[PATH_MAX])
{
    while (*cursor && **cursor) {
        const char *start = *cursor + strspn(*cursor, white_space);
        const char *end = strchrnul(start, separator);
        *cursor = *end ? end + 1 : end;
        snprintf(item, PATH_MAX, "%.*s", (int)(end - start), start);
        if (*text_trim(item))
            return true;
    }
    return false;
}
