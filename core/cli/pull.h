/* The parts of tenon pull. */
#ifndef TENON_CLI_PULL_H
#define TENON_CLI_PULL_H

#include "base/json.h"
#include "checkpoint/hub.h"
#include "cli/download.h"

/* Brings the files that Tenon reads into the cache. A revision appears only once it is whole. */
tenon_status pull_model(const char *name, const char *revision, tenon_error *error);

/* Its text is borrowed from the listing. */
typedef struct remote_file {
    const char *name;
    const char *hash; /* names the blob: SHA-256 of the content with LFS, else Git's SHA-1 */
    bool is_lfs;
    uint64_t size;
    bool is_wanted;
} remote_file;

/* The top folder of one commit. Starts as {0}, and is to be freed even on failure. */
typedef struct remote_listing {
    char commit[HUB_COMMIT_DIGITS + 1];
    json_object *entries;
    remote_file *files;
    size_t count;
} remote_listing;

tenon_status listing_fetch(remote_listing *self, hub_client *client, const char *name,
                           const char *revision, tenon_error *error);
void listing_free(remote_listing *self);

/* Downloads and checks the file, going on from what an earlier attempt left. */
tenon_status blob_fetch(hub_client *client, const char *url, const remote_file *file,
                        const char *blob_path, const char *lock_path, tenon_error *error);

bool cache_has_file(const char *path, uint64_t size);
/* Reports errno. */
tenon_status cache_cannot_write(const char *path, tenon_error *error);

#endif
