/* Paths, and what stands at them. */
#ifndef TENON_BASE_PATH_H
#define TENON_BASE_PATH_H

#include "base/error.h"

#include <limits.h>

tenon_status path_join(char path[PATH_MAX], const char *folder, const char *name,
                       tenon_error *error);

/* "~" or "~/...", which no shell expands in a file of settings, a service unit or --flag=VALUE. */
bool path_starts_at_home(const char *path);
/* Copies any other path as it is. */
tenon_status path_expand_home(const char *path, char expanded[PATH_MAX], tenon_error *error);

/* Both follow symbolic links. */
bool path_is_file(const char *path);
bool path_is_folder(const char *path);
/* For a file that may be absent. A link to nothing, or a place that may not be looked at, counts as
 * present, so that opening it explains the fault and it is not passed over. */
bool path_is_present(const char *path);

/* Removes what it can, and follows no link. */
void path_remove_tree(const char *path);

typedef struct folder_walk {
    bool (*wants)(const char *name); /* is never asked about a name that starts with a dot */
    tenon_status (*visit)(void *context, const char *path, tenon_error *error);
    void *context;
    int cause; /* set to errno if the folder cannot be listed, which is left to the caller */
} folder_walk;

/* Visits the wanted entries in byte order, up to the first error. */
tenon_status folder_visit(const char *folder, folder_walk *walk, tenon_error *error);

#endif
