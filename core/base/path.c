#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static tenon_status refuse_length(const char *name, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_INVALID,
                      "the path of %.200s is longer than %d bytes; move its folder higher up", name,
                      PATH_MAX);
}

tenon_status path_join(char path[PATH_MAX], const char *folder, const char *name,
                       tenon_error *error)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? TENON_OK
                                                                      : refuse_length(name, error);
}

bool path_starts_at_home(const char *path)
{
    return path[0] == '~' && (path[1] == '/' || path[1] == '\0');
}

tenon_status path_expand_home(const char *path, char expanded[PATH_MAX], tenon_error *error)
{
    const bool at_home = path_starts_at_home(path);
    const char *home = at_home ? getenv("HOME") : "";
    if (!home || (at_home && !*home))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%.200s starts with ~, but HOME is not set; write the whole path", path);
    return snprintf(expanded, PATH_MAX, "%s%s", home, path + at_home) < PATH_MAX
               ? TENON_OK
               : refuse_length(path, error);
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_present(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ||
           (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void path_remove_tree(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int in_byte_order(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

tenon_status folder_visit(const char *folder, folder_walk *walk, tenon_error *error)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_shown, in_byte_order);
    walk->cause = count < 0 ? errno : 0;
    if (walk->cause == ENOMEM)
        return FAIL_NO_MEMORY(error, "a list of files");

    tenon_status status = TENON_OK;
    for (int i = 0; i < count; i++) {
        if (status == TENON_OK && walk->wants(entries[i]->d_name)) {
            char path[PATH_MAX];
            status = path_join(path, folder, entries[i]->d_name, error);
            if (status == TENON_OK)
                status = walk->visit(walk->context, path, error);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}
