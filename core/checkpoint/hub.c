#include "checkpoint/hub.h"

#include "config/value.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    NAME_PART_MAX = 96,
};

static const char default_revision[] = "main";

hub_model hub_model_of(const tenon_settings *settings)
{
    return (hub_model){settings->model, settings->revision, settings->download_dir};
}

const char *hub_revision(hub_model model)
{
    return model.revision && model.revision[0] ? model.revision : default_revision;
}

bool hub_is_hash(const char *text, size_t digits)
{
    return strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
}

bool hub_is_relative_path(const char *path)
{
    for (;;) {
        const size_t length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") == length) /* "", "." or ".." */
            return false;
        if (path[length] == '\0')
            return true;
        path += length + 1;
    }
}

static bool is_name_part(const char *part, size_t length)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.";
    return length > 0 && length <= NAME_PART_MAX && strspn(part, allowed) == length &&
           !strchr("-.", part[0]) && !strchr("-.", part[length - 1]);
}

/* NAME or ORG/NAME. The cache writes the slash as "--", so a name cannot hold that. */
static bool is_hub_name(const char *name)
{
    const char *slash = strchr(name, '/');
    const char *last = slash ? slash + 1 : name;
    return (!slash || is_name_part(name, (size_t)(slash - name))) &&
           is_name_part(last, strlen(last)) && !strstr(name, "--") && !strstr(name, "..");
}

tenon_status hub_check_name(hub_model model, tenon_error *error)
{
    const char *name = model.name, *revision = hub_revision(model);
    if (!is_hub_name(name))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "'%s' is not a hub name: write it as ORG/NAME", name);
    if (!hub_is_relative_path(revision))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "'%s' is not a revision: name a branch, a tag or a commit", revision);
    return TENON_OK;
}

tenon_status hub_home(char folder[PATH_MAX], tenon_error *error)
{
    const char *home = value_of_variable("HF_HOME");
    if (home)
        return path_expand_home(home, folder, error);
    const char *user_cache = value_of_variable("XDG_CACHE_HOME");
    if (!user_cache && !value_of_variable("HOME"))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the Hugging Face cache cannot be found without HOME: set HF_HOME");
    char parent[PATH_MAX];
    TENON_TRY(path_expand_home(user_cache ? user_cache : "~/.cache", parent, error));
    return path_join(folder, parent, "huggingface", error);
}

static tenon_status cache_folder(const char *given, char folder[PATH_MAX], tenon_error *error)
{
    const char *cache = given ? given : value_of_variable("HF_HUB_CACHE");
    cache = cache ? cache : value_of_variable("HUGGINGFACE_HUB_CACHE");
    if (cache)
        return path_expand_home(cache, folder, error);
    char home[PATH_MAX];
    TENON_TRY(hub_home(home, error));
    return path_join(folder, home, "hub", error);
}

tenon_status hub_repository_folder(hub_model model, char folder[PATH_MAX], tenon_error *error)
{
    const char *name = model.name;
    const int first_length = (int)strcspn(name, "/");
    const bool has_second = name[first_length] == '/';
    char entry[NAME_MAX + 1];
    snprintf(entry, sizeof entry, "models--%.*s%s%s", first_length, name, has_second ? "--" : "",
             has_second ? name + first_length + 1 : "");
    char cache[PATH_MAX];
    TENON_TRY(cache_folder(model.cache, cache, error));
    return path_join(folder, cache, entry, error);
}

tenon_status hub_find_commit(const char *repository, const char *revision,
                             char commit[HUB_COMMIT_DIGITS + 1], tenon_error *error)
{
    if (hub_is_hash(revision, HUB_COMMIT_DIGITS)) {
        memcpy(commit, revision, HUB_COMMIT_DIGITS + 1);
        return TENON_OK;
    }
    char refs[PATH_MAX];
    char path[PATH_MAX];
    TENON_TRY(path_join(refs, repository, "refs", error));
    TENON_TRY(path_join(path, refs, revision, error));
    if (!path_is_present(path) || path_is_folder(path))
        return TENON_OK;
    mapped_file ref;
    TENON_TRY(file_map(path, &ref, error));
    if (ref.size >= HUB_COMMIT_DIGITS) {
        memcpy(commit, ref.bytes, HUB_COMMIT_DIGITS);
        commit[HUB_COMMIT_DIGITS] = '\0';
    }
    file_unmap(&ref);
    return TENON_OK;
}

tenon_status hub_resolve_name(hub_model model, char folder[PATH_MAX], tenon_error *error)
{
    TENON_TRY(hub_check_name(model, error));
    const char *revision = hub_revision(model);
    char repository[PATH_MAX];
    char commit[HUB_COMMIT_DIGITS + 1] = "";
    TENON_TRY(hub_repository_folder(model, repository, error));
    TENON_TRY(hub_find_commit(repository, revision, commit, error));
    if (hub_is_hash(commit, HUB_COMMIT_DIGITS)) {
        char snapshots[PATH_MAX];
        TENON_TRY(path_join(snapshots, repository, "snapshots", error));
        TENON_TRY(path_join(folder, snapshots, commit, error));
        if (path_is_folder(folder))
            return TENON_OK;
    }
    const bool is_default = strcmp(revision, default_revision) == 0;
    return TENON_FAIL(error, TENON_ERROR_IO,
                      "'%s' is no folder, and is not in the Hugging Face cache: correct the path, "
                      "or run `tenon pull %s%s%s%s%s` (looked in %s)",
                      model.name, model.name, is_default ? "" : " --revision ",
                      is_default ? "" : revision, model.cache ? " --download-dir " : "",
                      model.cache ? model.cache : "", repository);
}

tenon_status hub_resolve(hub_model model, char folder[PATH_MAX], tenon_error *error)
{
    const char *name = model.name;
    if (!name)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "no model is set: give --model a folder or a hub name");
    if (path_is_folder(name)) {
        if (model.revision && model.revision[0])
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "%s is a folder, which has no revisions: drop the revision, or give "
                              "a hub name",
                              name);
        snprintf(folder, PATH_MAX, "%s", name); /* it fits, or it would not have been found */
        return TENON_OK;
    }
    if (path_is_file(name))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%s is a file: give the folder that holds config.json", name);
    if (is_hub_name(name))
        return hub_resolve_name(model, folder, error);
    if (path_is_present(name) && access(name, F_OK) != 0)
        return file_cannot_open(name, error);
    return TENON_FAIL(error, TENON_ERROR_IO,
                      "there is no folder '%s': give a model's folder, or a hub name ORG/NAME",
                      name);
}
