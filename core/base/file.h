/* Paths and read-only mapped files. */
#ifndef TENON_BASE_FILE_H
#define TENON_BASE_FILE_H

#include "base/error.h"

#include <limits.h>

typedef struct mapped_file {
    const uint8_t *bytes; /* NULL for an empty file */
    size_t size;
} mapped_file;

tenon_status path_join(char path[PATH_MAX], const char *folder, const char *name,
                       tenon_error *error);

/* Both follow symbolic links. */
bool path_is_file(const char *path);
bool path_is_folder(const char *path);

/* Refuses a Git LFS pointer, by name, since no caller wants one. */
tenon_status file_map(const char *path, mapped_file *file, tenon_error *error);
void file_unmap(mapped_file *file);

#endif
