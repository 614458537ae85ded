/* Where models live: a folder, or the cache that Hugging Face's own tools keep. No network here. */
#ifndef TENON_CHECKPOINT_HUB_H
#define TENON_CHECKPOINT_HUB_H

#include "base/file.h"

#define HUB_DEFAULT_REVISION "main"
#define HUB_COMMIT_DIGITS 40

/* `model` is a folder, which wins, or a hub name. `revision` is a branch, a tag or a commit; NULL
 * or "" means the default, and any other is refused for a folder. */
tenon_status hub_resolve(const char *model, const char *revision, char folder[PATH_MAX],
                         tenon_error *error);

/* The same for a hub name alone, with a revision that is given. */
tenon_status hub_resolve_name(const char *name, const char *revision, char folder[PATH_MAX],
                              tenon_error *error);
tenon_status hub_check_name(const char *name, const char *revision, tenon_error *error);

/* An environment variable, or NULL if it is unset or empty. */
const char *hub_variable(const char *name);
/* HF_HOME, or its default. */
tenon_status hub_home(char folder[PATH_MAX], tenon_error *error);
/* The folder that holds, or would hold, the blobs, refs and snapshots of a checked name. */
tenon_status hub_repository_folder(const char *name, char folder[PATH_MAX], tenon_error *error);

/* Whether the text is exactly this many lower-case hexadecimal digits. */
bool hub_is_hash(const char *text, size_t digits);
/* Whether a revision or a file name stays inside the folder that it is joined to. */
bool hub_is_relative_path(const char *path);

#endif
