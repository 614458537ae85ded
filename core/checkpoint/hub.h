/* Where models live: a folder, or the cache that Hugging Face's own tools keep. No network here. */
#ifndef TENON_CHECKPOINT_HUB_H
#define TENON_CHECKPOINT_HUB_H

#include "base/file.h"
#include "config/settings.h"

#define HUB_COMMIT_DIGITS 40

typedef struct hub_model {
    const char *name;     /* a folder, which wins, or a hub name */
    const char *revision; /* a branch, a tag or a commit; NULL or "" means the default */
    const char *cache;    /* NULL: where Hugging Face's variables say */
} hub_model;

hub_model hub_model_of(const tenon_settings *settings);
/* The one that is given, or the default. */
const char *hub_revision(hub_model model);

/* Refuses a model without a name, and a revision for a folder. */
tenon_status hub_resolve(hub_model model, char folder[PATH_MAX], tenon_error *error);
/* The same for a hub name alone. */
tenon_status hub_resolve_name(hub_model model, char folder[PATH_MAX], tenon_error *error);
tenon_status hub_check_name(hub_model model, tenon_error *error);

/* HF_HOME, or its default. */
tenon_status hub_home(char folder[PATH_MAX], tenon_error *error);
/* The folder that holds, or would hold, the blobs, refs and snapshots of a checked name. */
tenon_status hub_repository_folder(hub_model model, char folder[PATH_MAX], tenon_error *error);
/* Leaves `commit` alone if that folder does not know the revision. */
tenon_status hub_find_commit(const char *repository, const char *revision,
                             char commit[HUB_COMMIT_DIGITS + 1], tenon_error *error);

/* Whether the text is exactly this many lower-case hexadecimal digits. */
bool hub_is_hash(const char *text, size_t digits);
/* Whether a revision or a file name stays inside the folder that it is joined to. */
bool hub_is_relative_path(const char *path);

#endif
