#include "cli/pull/cache.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool cache_has_file(const char *path, uint64_t size)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == size;
}

/* A cache that was copied may hold the file itself in place of the link. */
bool cache_snapshot_has(const char *repository, const char *commit, const remote_file *file,
                        char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/snapshots/%s/%s", repository, commit, file->name) <
               PATH_MAX &&
           cache_has_file(path, file->size);
}

tenon_status cache_cannot_write(const char *path, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_IO,
                      "cannot write %s: %s; make room or grant access there and pull again, or "
                      "set HF_HUB_CACHE or download_dir",
                      path, strerror(errno));
}

tenon_status cache_prepare_path(char path[PATH_MAX], tenon_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return cache_cannot_write(path, error);
    }
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!path_is_folder(path) && mkdir(path, 0777) != 0 && errno != EEXIST)
            return cache_cannot_write(path, error);
        *slash = '/';
    }
    return TENON_OK;
}

/* huggingface_hub takes the same locks for blobs. */
tenon_status cache_lock(const char *repository, const char *name, int *descriptor,
                        tenon_error *error)
{
    char path[PATH_MAX];
    const char *entry = strrchr(repository, '/');
    TENON_TRY(cache_prepare_path(path, error, "%.*s/.locks%s/%s.lock", (int)(entry - repository),
                                 repository, entry, name));
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*descriptor < 0)
        return cache_cannot_write(path, error);
    int refused = flock(*descriptor, LOCK_EX | LOCK_NB);
    if (refused && errno == EWOULDBLOCK) {
        log_write(TENON_LOG_INFO, "waiting for another download, which holds %s", path);
        refused = flock(*descriptor, LOCK_EX);
    }
    if (refused)
        log_write(TENON_LOG_WARNING, "cannot lock %s: %s; run one download at a time", path,
                  strerror(errno));
    return TENON_OK;
}

/* ---- Publishing ---- */

static tenon_status link_files(const char *folder, const remote_listing *listing,
                               tenon_error *error)
{
    for (size_t i = 0; i < listing->count; i++) {
        const remote_file *file = &listing->files[i];
        if (!file->is_wanted)
            continue;
        char path[PATH_MAX], target[PATH_MAX];
        TENON_TRY(cache_prepare_path(path, error, "%s/%s", folder, file->name));
        if (cache_has_file(path, file->size))
            continue;
        snprintf(target, sizeof target, "%s../../blobs/%s", strchr(file->name, '/') ? "../" : "",
                 file->hash);
        unlink(path);
        if (symlink(target, path) != 0 && errno != EEXIST)
            return cache_cannot_write(path, error);
    }
    return TENON_OK;
}

/* A commit is found by its folder alone, so that must not appear with only some of its files. */
static tenon_status write_snapshot(const char *repository, const remote_listing *listing,
                                   tenon_error *error)
{
    char folder[PATH_MAX], draft[PATH_MAX];
    TENON_TRY(cache_prepare_path(folder, error, "%s/snapshots/%s", repository, listing->commit));
    if (path_is_folder(folder))
        return link_files(folder, listing, error);

    TENON_TRY(path_join(draft, repository, "snapshot.incomplete", error));
    path_remove_tree(draft);
    tenon_status status = link_files(draft, listing, error);
    if (status == TENON_OK && rename(draft, folder) != 0)
        status = path_is_folder(folder) ? link_files(folder, listing, error)
                                        : cache_cannot_write(folder, error);
    path_remove_tree(draft);
    return status;
}

/* A commit needs no ref. */
static bool has_ref(const char *repository, const char *revision, const char *commit)
{
    char found[HUB_COMMIT_DIGITS + 1] = "";
    tenon_error unreadable;
    return hub_find_commit(repository, revision, found, &unreadable) == TENON_OK &&
           strcmp(found, commit) == 0;
}

static tenon_status write_ref(const char *repository, const char *revision, const char *commit,
                              tenon_error *error)
{
    char path[PATH_MAX], draft[PATH_MAX];
    TENON_TRY(cache_prepare_path(path, error, "%s/refs/%s", repository, revision));
    TENON_TRY(path_join(draft, repository, "ref.incomplete", error));
    FILE *file = fopen(draft, "we");
    if (!file)
        return cache_cannot_write(draft, error);
    /* Synced, or a power cut could keep the rename and lose the commit. */
    const bool is_written = fputs(commit, file) >= 0 && fflush(file) == 0 &&
                            fsync(fileno(file)) == 0 && rename(draft, path) == 0;
    const tenon_status status = is_written ? TENON_OK : cache_cannot_write(path, error);
    fclose(file);
    if (!is_written)
        unlink(draft);
    return status;
}

static bool has_snapshot(const char *repository, const remote_listing *listing)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < listing->count; i++)
        if (listing->files[i].is_wanted &&
            !cache_snapshot_has(repository, listing->commit, &listing->files[i], path))
            return false;
    return true;
}

tenon_status cache_publish(const char *repository, const remote_listing *listing,
                           const char *revision, tenon_error *error)
{
    const bool needs_ref = !has_ref(repository, revision, listing->commit);
    if (!needs_ref && has_snapshot(repository, listing))
        return TENON_OK;
    int lock = -1;
    TENON_TRY(cache_lock(repository, "snapshots", &lock, error));
    tenon_status status = write_snapshot(repository, listing, error);
    if (status == TENON_OK && needs_ref)
        status = write_ref(repository, revision, listing->commit, error);
    close(lock);
    return status;
}
