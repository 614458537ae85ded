/* Read-only mapped files, and the faults that any file can have. */
#ifndef TENON_BASE_FILE_H
#define TENON_BASE_FILE_H

#include "base/path.h"

typedef struct mapped_file {
    const uint8_t *bytes; /* NULL for an empty file */
    size_t size;
} mapped_file;

/* Refuses a Git LFS pointer, by name, since no caller wants one. */
tenon_status file_map(const char *path, mapped_file *file, tenon_error *error);
void file_unmap(mapped_file *file);

/* Reports errno, or the link that leads nowhere. */
tenon_status file_cannot_open(const char *path, tenon_error *error);
tenon_status file_refuse_lfs_pointer(const char *path, const void *bytes, size_t size,
                                     tenon_error *error);

#endif
