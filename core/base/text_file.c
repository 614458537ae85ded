#include "base/text_file.h"

#include "base/file.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    FIRST_CAPACITY = 1 << 14,
};

size_t text_line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static bool starts_with(const text_file *file, const char *mark)
{
    return file->length >= strlen(mark) && memcmp(file->bytes, mark, strlen(mark)) == 0;
}

static bool is_utf16(const text_file *file)
{
    return starts_with(file, "\xFF\xFE") || starts_with(file, "\xFE\xFF");
}

/* Stops early at binary data, which may be a file of weights or have no end. */
static tenon_status read_bytes(FILE *stream, const char *path, text_file *file, tenon_error *error)
{
    for (size_t capacity = FIRST_CAPACITY;; capacity *= 2) {
        char *grown = realloc(file->bytes, capacity + 1);
        if (!grown)
            return FAIL_NO_MEMORY(error, path);
        file->bytes = grown;
        file->length += fread(grown + file->length, 1, capacity - file->length, stream);
        if (ferror(stream))
            return TENON_FAIL(error, TENON_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
        if (file->length < capacity || (!is_utf16(file) && memchr(grown, '\0', file->length)))
            return TENON_OK;
    }
}

/* Damage ends the text with a byte that UTF-8 never has, so that it is reported with its line. */
static tenon_status convert_utf16(const char *path, text_file *file, tenon_error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "%s is UTF-16, which this system cannot convert; save it as UTF-8", path);
    size_t unread = file->length, room = file->length / 2 * 3;
    char *converted = malloc(room + 2), *in = file->bytes, *out = converted;
    if (converted && iconv(converter, &in, &unread, &out, &room) == (size_t)-1)
        *out++ = '\xFF';
    iconv_close(converter);
    if (!converted)
        return FAIL_NO_MEMORY(error, path);
    free(file->bytes);
    *file = (text_file){converted, (size_t)(out - converted)};
    return TENON_OK;
}

static void drop_mark_and_returns(text_file *file)
{
    static const char mark[] = "\xEF\xBB\xBF";
    char *bytes = file->bytes;
    bytes[file->length] = '\0';
    size_t kept = 0;
    for (size_t i = starts_with(file, mark) ? strlen(mark) : 0; i < file->length; i++) {
        if (bytes[i] != '\r')
            bytes[kept++] = bytes[i];
        else if (bytes[i + 1] != '\n')
            bytes[kept++] = '\n';
    }
    bytes[file->length = kept] = '\0';
}

static tenon_status check_characters(const char *path, const text_file *file, tenon_error *error)
{
    const uint8_t *bytes = (const uint8_t *)file->bytes;
    for (size_t at = 0; at < file->length;) {
        int32_t code = bytes[at];
        const utf8proc_ssize_t length =
            code < 0x80 ? 1 : utf8proc_iterate(bytes + at, (ptrdiff_t)(file->length - at), &code);
        if (length < 0 || code == 0)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "%s:%zu: %s; save the file as UTF-8 text",
                              path, text_line_at(file->bytes, at),
                              length < 0 ? "a character is in another encoding, or damaged"
                                         : "a NUL byte marks binary data, or unmarked UTF-16");
        at += (size_t)length;
    }
    return TENON_OK;
}

static tenon_status read_text(FILE *stream, const char *path, text_file *file, tenon_error *error)
{
    TENON_TRY(read_bytes(stream, path, file, error));
    TENON_TRY(file_refuse_lfs_pointer(path, file->bytes, file->length, error));
    if (is_utf16(file))
        TENON_TRY(convert_utf16(path, file, error));
    drop_mark_and_returns(file);
    return check_characters(path, file, error);
}

tenon_status text_file_read(const char *path, text_file *file, tenon_error *error)
{
    *file = (text_file){0};
    char expanded[PATH_MAX];
    TENON_TRY(path_expand_home(path, expanded, error));
    FILE *stream = fopen(expanded, "re");
    if (!stream)
        return file_cannot_open(expanded, error);
    const tenon_status status = read_text(stream, expanded, file, error);
    fclose(stream);
    if (status != TENON_OK) {
        free(file->bytes);
        *file = (text_file){0};
    }
    return status;
}
