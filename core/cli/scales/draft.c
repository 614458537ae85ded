#include "cli/scales/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_SUFFIX ".incomplete-XXXXXX"

static const int held_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction earlier_actions[ARRAY_LENGTH(held_signals)];
static volatile sig_atomic_t caught_signal;

static tenon_status cannot_write(const char *path, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_IO,
                      "cannot write %s: %s; make room or grant access there, or choose another "
                      "--output",
                      path, strerror(errno));
}

tenon_status draft_plan(const char *output, draft *self, tenon_error *error)
{
    *self = (draft){0};
    if (!output || !*output)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "no output is set: give --output a path");
    char given[PATH_MAX];
    if (path_expand_home(output, given, error) != TENON_OK)
        return TENON_ERROR_SETTING;
    if (!realpath(given, self->target)) {
        size_t length = strlen(given);
        while (length > 1 && given[length - 1] == '/')
            length--;
        snprintf(self->target, PATH_MAX, "%.*s", (int)length, given);
    }
    if (strlen(self->target) + sizeof FOLDER_SUFFIX > PATH_MAX)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "--output is too long: shorten it");

    char copy[PATH_MAX];
    const char *parent = dirname(memcpy(copy, self->target, PATH_MAX));
    if (!path_is_folder(parent))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--output lies in %s, which is no folder: create it first", parent);
    return access(parent, W_OK | X_OK) == 0 ? TENON_OK : cannot_write(parent, error);
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(folder));)
        is_empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    closedir(folder);
    return is_empty;
}

tenon_status draft_check_vacant(const draft *self, tenon_error *error)
{
    struct statx status;
    if (statx(AT_FDCWD, self->target, AT_SYMLINK_NOFOLLOW, 0, &status) != 0)
        return TENON_OK;
    if (!is_empty_folder(self->target))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s exists, and is no empty folder: give --output another name",
                          self->target);
    if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s is a mount point: give --output a new folder inside it",
                          self->target);
    return TENON_OK;
}

/* ---- Beginning and ending ---- */

static void note_signal(int number)
{
    caught_signal = number;
}

static void hold_signals(void)
{
    const struct sigaction noting = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < ARRAY_LENGTH(held_signals); i++) {
        sigaction(held_signals[i], NULL, &earlier_actions[i]);
        if (earlier_actions[i].sa_handler != SIG_IGN) /* as under nohup */
            sigaction(held_signals[i], &noting, NULL);
    }
}

static void release_signals(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(held_signals); i++)
        sigaction(held_signals[i], &earlier_actions[i], NULL);
    if (caught_signal)
        raise(caught_signal);
}

tenon_status draft_begin(draft *self, tenon_error *error)
{
    hold_signals();
    memcpy(stpcpy(self->folder, self->target), FOLDER_SUFFIX, sizeof FOLDER_SUFFIX);
    if (mkdtemp(self->folder))
        return TENON_OK;
    const tenon_status status = cannot_write(self->target, error);
    self->folder[0] = '\0';
    release_signals();
    return status;
}

void draft_end(draft *self)
{
    if (!*self->folder)
        return;
    if (self->stream)
        fclose(self->stream);
    path_remove_tree(self->folder);
    *self = (draft){0};
    release_signals();
}

/* ---- Files ---- */

tenon_status draft_open_file(draft *self, const char *name, FILE **stream, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, self->folder, name, error));
    char parent[PATH_MAX];
    if (strchr(name, '/') && mkdir(dirname(memcpy(parent, path, PATH_MAX)), 0777) != 0)
        return cannot_write(self->target, error);
    *stream = self->stream = fopen(path, "wxe");
    return self->stream ? TENON_OK : cannot_write(self->target, error);
}

tenon_status draft_check(const draft *self, tenon_error *error)
{
    if (caught_signal)
        return TENON_FAIL(error, TENON_ERROR_IO, "interrupted, so %s was not written",
                          self->target);
    return self->stream && ferror(self->stream) ? cannot_write(self->target, error) : TENON_OK;
}

/* Synced, or a power cut could keep the rename and lose the data. */
tenon_status draft_close_file(draft *self, tenon_error *error)
{
    TENON_TRY(draft_check(self, error));
    if (fflush(self->stream) != 0 || fsync(fileno(self->stream)) != 0)
        return cannot_write(self->target, error);
    const bool is_closed = fclose(self->stream) == 0;
    self->stream = NULL;
    return is_closed ? TENON_OK : cannot_write(self->target, error);
}

static tenon_status publish(const draft *self, const char *path, tenon_error *error)
{
    TENON_TRY(draft_check(self, error));
    return rename(path, self->target) == 0 ? TENON_OK : cannot_write(self->target, error);
}

tenon_status draft_publish_file(draft *self, const char *name, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, self->folder, name, error));
    return publish(self, path, error);
}

tenon_status draft_publish_folder(draft *self, tenon_error *error)
{
    /* mkdtemp made it private. */
    const mode_t mask = umask(0);
    umask(mask);
    if (chmod(self->folder, 0777 & ~mask) != 0)
        return cannot_write(self->target, error);
    return publish(self, self->folder, error);
}
