/* The syntax of INI files, through inih. It knows no setting. */
#ifndef TENON_CONFIG_INI_READER_H
#define TENON_CONFIG_INI_READER_H

#include "base/error.h"

typedef struct ini_line {
    const char *section; /* "" before the first */
    const char *key, *value;
    const char *origin; /* "PATH:LINE" */
} ini_line;

typedef tenon_status ini_visitor(void *context, const ini_line *line, tenon_error *error);

/* Visits each key in turn, and stops at the first error. */
tenon_status ini_read(const char *path, ini_visitor *visit, void *context, tenon_error *error);

#endif
