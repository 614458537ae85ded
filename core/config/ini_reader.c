/* inih cuts lines at 200 bytes, cuts quoted values at a semicolon, keeps comments that start with #
 * and joins indented lines. So it is fed lines without their indent, comment and value, and the
 * value waits here until inih reports its key. */
#include "config/ini_reader.h"

#include "base/text_file.h"
#include "config/text.h"

#include <ini.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES = 49, /* inih cuts the names of sections here */
};

typedef struct line_reader {
    char *rest; /* of the file; NULL at its end */
    const char *path;
    ini_visitor *visit;
    void *context;
    tenon_error *error;
    tenon_status status;

    uint32_t number;
    char origin[PATH_MAX + 16];
    const char *value; /* of the line that was fed last */
} line_reader;

static bool refuse(line_reader *reader, const char *problem)
{
    reader->status =
        TENON_FAIL(reader->error, TENON_ERROR_SETTING, "%s: %s", reader->origin, problem);
    return false;
}

static bool is_blank_or_comment(const char *text)
{
    text += strspn(text, " \t");
    return !*text || *text == ';' || *text == '#';
}

/* Quotes keep a value whole. Without them, a comment starts at a ; or # after white space. */
static bool keep_value(line_reader *reader, char *text)
{
    char *start = text + strspn(text, " \t");
    if (text_starts_with(start, "\u201C") || text_starts_with(start, "\u2018") ||
        text_starts_with(start, "\u201E"))
        return refuse(reader, "the value starts with a curly quote; write straight ones, or none");
    if (*start == '"' || *start == '\'') {
        char *end = strchr(start + 1, *start);
        if (!end || !is_blank_or_comment(end + 1))
            return refuse(reader, "a value that starts with a quote must end with the same quote");
        *end = '\0';
        reader->value = start + 1;
        return true;
    }
    for (char *mark = strpbrk(text, ";#"); mark; mark = strpbrk(mark + 1, ";#")) {
        if (mark > text && (mark[-1] == ' ' || mark[-1] == '\t')) {
            *mark = '\0';
            break;
        }
    }
    reader->value = text_trim(text);
    return true;
}

/* Text pasted from a web page has no-break spaces. Between quotes they are meant. */
static void make_spaces_plain(char *text)
{
    static const char no_break_space[] = "\xC2\xA0";
    char *plain = text;
    while (*text && *text != '"' && *text != '\'') {
        if (text_starts_with(text, no_break_space)) {
            *plain++ = ' ';
            text += strlen(no_break_space);
        } else {
            *plain++ = *text++;
        }
    }
    memmove(plain, text, strlen(text) + 1);
}

/* Writes "", "[section]" or "key=". */
static bool simplify_line(line_reader *reader, char *text, char *simple, size_t size)
{
    /* Files that were joined have one in the middle. */
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    make_spaces_plain(text);
    text = text_trim(text);
    simple[0] = '\0';
    if (is_blank_or_comment(text))
        return true;

    const bool is_section = *text == '[';
    char *end = strpbrk(text, is_section ? "]" : "=:");
    if (is_section && (!end || !is_blank_or_comment(end + 1)))
        return refuse(reader, "a section is written [NAME], alone on its line");
    if (!end || end == text)
        return refuse(reader, "expected KEY = VALUE, a [section], or a comment after ; or #");

    *end = '\0';
    const char *name = text_trim(is_section ? text + 1 : text);
    if (strlen(name) > NAME_BYTES)
        return refuse(reader, "no key or section has so long a name");
    snprintf(simple, size, is_section ? "[%s]" : "%s=", name);
    return is_section || keep_value(reader, end + 1);
}

static char *feed_line(char *buffer, int size, void *stream)
{
    line_reader *reader = stream;
    if (reader->status != TENON_OK || !reader->rest)
        return NULL;
    snprintf(reader->origin, sizeof reader->origin, "%s:%u", reader->path, ++reader->number);
    return simplify_line(reader, strsep(&reader->rest, "\n"), buffer, (size_t)size) ? buffer : NULL;
}

static int take_key(void *user, const char *section, const char *key, const char *withheld_value)
{
    (void)withheld_value;
    line_reader *reader = user;
    const ini_line line = {section, key, reader->value, reader->origin};
    reader->status = reader->visit(reader->context, &line, reader->error);
    return reader->status == TENON_OK;
}

tenon_status ini_read(const char *path, ini_visitor *visit, void *context, tenon_error *error)
{
    text_file file;
    const tenon_status status = text_file_read(path, &file, error);
    if (status != TENON_OK)
        return status == TENON_ERROR_NO_MEMORY ? status : TENON_ERROR_SETTING;

    line_reader reader = {
        .rest = file.bytes, .path = path, .visit = visit, .context = context, .error = error};
    const int bad_line = ini_parse_stream(feed_line, &reader, take_key, &reader);
    free(file.bytes);
    if (reader.status == TENON_OK && bad_line != 0)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "%s:%d: expected KEY = VALUE or a [section]",
                          path, bad_line);
    return reader.status;
}
