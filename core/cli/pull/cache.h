/* Writes a model's part of the cache as huggingface_hub lays it out:
 *
 *     models--ORG--NAME/blobs/HASH
 *     models--ORG--NAME/snapshots/COMMIT/FILE -> ../../blobs/HASH
 *     models--ORG--NAME/refs/REVISION            holds COMMIT
 *
 * They are written in that order, and each gets its name by a rename, so a pull that fails or is
 * killed leaves the revision as it was. `repository` is the path of models--ORG--NAME. */
#ifndef TENON_CLI_PULL_CACHE_H
#define TENON_CLI_PULL_CACHE_H

#include "cli/pull/listing.h"

bool cache_has_file(const char *path, uint64_t size);
/* Whether the snapshot has the file, whose place there `path` is set to. */
bool cache_snapshot_has(const char *repository, const char *commit, const remote_file *file,
                        char path[PATH_MAX]);
/* Reports errno. */
tenon_status cache_cannot_write(const char *path, tenon_error *error);

/* Formats a path, and makes the folders that lead to it. */
__attribute__((format(printf, 3, 4))) tenon_status
cache_prepare_path(char path[PATH_MAX], tenon_error *error, const char *format, ...);
/* Waits for the lock of this name, which lasts until the caller closes *descriptor. */
tenon_status cache_lock(const char *repository, const char *name, int *descriptor,
                        tenon_error *error);

/* Downloads and checks the file, going on from what an earlier attempt left, and sets `path`. */
tenon_status cache_fetch_blob(const char *repository, hub_client *client, const char *url,
                              const remote_file *file, char path[PATH_MAX], tenon_error *error);
/* Links the wanted files, whose blobs are there, and points the revision at the commit. Writes
 * nothing if that is done already. */
tenon_status cache_publish(const char *repository, const remote_listing *listing,
                           const char *revision, tenon_error *error);

#endif
