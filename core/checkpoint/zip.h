/* The directory of a zip archive in memory, for members that are stored and so can be mapped. */
#ifndef TENON_CHECKPOINT_ZIP_H
#define TENON_CHECKPOINT_ZIP_H

#include "base/file.h"

/* Borrows from the archive. */
typedef struct zip_member {
    const char *name; /* not terminated */
    size_t name_length;
    const uint8_t *data;
    uint64_t bytes;
} zip_member;

bool zip_is_archive(const mapped_file *file);

/* The caller frees *members, also after a failure. A compressed member is refused. */
tenon_status zip_list(const mapped_file *file, zip_member **members, size_t *count,
                      tenon_error *error);

#endif
