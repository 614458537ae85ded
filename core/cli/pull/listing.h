/* Asks the hub which commit a revision names, and which files that has. */
#ifndef TENON_CLI_PULL_LISTING_H
#define TENON_CLI_PULL_LISTING_H

#include "base/json.h"
#include "checkpoint/hub.h"
#include "cli/pull/download.h"

/* Its text is borrowed from the listing. */
typedef struct remote_file {
    const char *name; /* FILE, or FOLDER/FILE for a chat template */
    const char *hash; /* names the blob: SHA-256 of the content with LFS, else Git's SHA-1 */
    bool is_lfs;
    uint64_t size;
    bool is_wanted;
} remote_file;

/* The top folder of one commit, and its folder of chat templates. Starts as {0}, and is to be
 * freed even on failure. */
typedef struct remote_listing {
    char commit[HUB_COMMIT_DIGITS + 1];
    json_object *entries;
    bool has_template_folder;
    remote_file *files;
    size_t count;
} remote_listing;

tenon_status listing_fetch(remote_listing *self, hub_client *client, const char *name,
                           const char *revision, tenon_error *error);
void listing_free(remote_listing *self);

#endif
