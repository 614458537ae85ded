/* The one way in for files that people write: settings, JSON, templates, prompts and prose. */
#ifndef TENON_BASE_TEXT_FILE_H
#define TENON_BASE_TEXT_FILE_H

#include "base/error.h"

/* Well-formed UTF-8 without a byte order mark, in which every line ends with LF. */
typedef struct text_file {
    char *bytes; /* ends with its only NUL. The caller frees it; NULL after a failure */
    size_t length;
} text_file;

/* Takes UTF-8, or UTF-16 that starts with a byte order mark, from a file or a pipe. The path may
 * start with "~". Errors name the file, and the line where there is one. */
tenon_status text_file_read(const char *path, text_file *file, tenon_error *error);

/* The line, from 1, on which the byte at `offset` stands. */
size_t text_line_at(const char *text, size_t offset);

#endif
