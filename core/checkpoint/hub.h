/* Where models live: a folder, or the cache that Hugging Face's own tools keep. No network here. */
#ifndef TENON_CHECKPOINT_HUB_H
#define TENON_CHECKPOINT_HUB_H

#include "base/file.h"

#define HUB_DEFAULT_REVISION "main"

/* `model` is a folder, which wins, or a hub name. `revision` is a branch, a tag or a commit; NULL
 * or "" means the default, and any other is refused for a folder. */
tenon_status hub_resolve(const char *model, const char *revision, char folder[PATH_MAX],
                         tenon_error *error);

/* HF_HOME, or its default. */
tenon_status hub_home(char folder[PATH_MAX], tenon_error *error);
/* The folder that holds, or would hold, the blobs, refs and snapshots of a hub name. */
tenon_status hub_repository_folder(const char *name, char folder[PATH_MAX], tenon_error *error);

/* Whether the text is exactly this many lower-case hexadecimal digits: 40 for a commit. */
bool hub_is_hash(const char *text, size_t digits);
/* Whether a revision or a file name stays inside the folder that it is joined to. */
bool hub_is_relative_path(const char *path);

#endif
