/* Chooses a model's files, and lays them out as huggingface_hub does:
 *
 *     models--ORG--NAME/blobs/HASH
 *     models--ORG--NAME/snapshots/COMMIT/FILE -> ../../blobs/HASH
 *     models--ORG--NAME/refs/REVISION            holds COMMIT
 *
 * They are written in that order, so an interrupted pull leaves the revision as it was. */
#include "cli/pull.h"
#include "text/component.h"

#include <errno.h>
#include <fnmatch.h>
#include <json_object_iterator.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One file, an index of shards, or whatever there is; in order of preference. */
static const struct {
    const char *single, *index, *wildcard;
} weight_forms[] = {
    {"model.safetensors", "model.safetensors.index.json", "*.safetensors"},
    {"pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model*.bin"},
};

static const char *const description_files[] = {
    "config.json",          "generation_config.json", "hf_quant_config.json",
    "quantize_config.json", "quant_config.json",      "kv_cache_scales.json",
    "tokenizer.json",       "tokenizer_config.json",  "special_tokens_map.json",
    "added_tokens.json",    "chat_template.jinja",    "chat_template.json",
};
static const char *const older_tokenizer_files[] = {"tokenizer.model", "vocab.json", "merges.txt"};

typedef struct pull {
    const char *name;
    hub_client *client;
    remote_listing listing;
    char repository[PATH_MAX];
} pull;

/* Formats a path, and makes the folders that lead to it. */
__attribute__((format(printf, 3, 4))) static tenon_status
prepare_path(char path[PATH_MAX], tenon_error *error, const char *format, ...)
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
        if (mkdir(path, 0777) != 0 && !path_is_folder(path))
            return cache_cannot_write(path, error);
        *slash = '/';
    }
    return TENON_OK;
}

static remote_file *find_file(const pull *self, const char *name)
{
    for (size_t i = 0; i < self->listing.count; i++)
        if (strcmp(self->listing.files[i].name, name) == 0)
            return &self->listing.files[i];
    return NULL;
}

/* Returns how many files match. */
static size_t want(pull *self, const char *wildcard)
{
    size_t count = 0;
    for (size_t i = 0; i < self->listing.count; i++) {
        const bool matches = fnmatch(wildcard, self->listing.files[i].name, 0) == 0;
        self->listing.files[i].is_wanted |= matches;
        count += matches;
    }
    return count;
}

/* Sets `path` to where the content then lies. */
static tenon_status fetch_file(pull *self, const remote_file *file, char path[PATH_MAX],
                               tenon_error *error)
{
    /* A cache that was copied may hold the file itself in place of the link. */
    if (snprintf(path, PATH_MAX, "%s/snapshots/%s/%s", self->repository, self->listing.commit,
                 file->name) < PATH_MAX &&
        cache_has_file(path, file->size))
        return TENON_OK;

    char prefix[URL_BYTES], url[URL_BYTES], lock_path[PATH_MAX];
    const char *entry = strrchr(self->repository, '/');
    snprintf(prefix, sizeof prefix, "%s/resolve/%s", self->name, self->listing.commit);
    TENON_TRY(hub_client_url(self->client, url, prefix, file->name, error));
    TENON_TRY(prepare_path(path, error, "%s/blobs/%s", self->repository, file->hash));
    TENON_TRY(prepare_path(lock_path, error, "%.*s/.locks%s/%s.lock",
                           (int)(entry - self->repository), self->repository, entry, file->hash));
    const tenon_status status = blob_fetch(self->client, url, file, path, lock_path, error);
    if (status != TENON_OK)
        error_prefix(error, "%s", file->name);
    return status;
}

static tenon_status want_shards(pull *self, const char *weight_index, json_object *weight_map,
                                tenon_error *error)
{
    if (!json_object_is_type(weight_map, json_type_object))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%s has no \"weight_map\"", weight_index);
    const struct json_object_iterator end = json_object_iter_end(weight_map);
    for (struct json_object_iterator entry = json_object_iter_begin(weight_map);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry)) {
        const char *name = json_span(json_object_iter_peek_value(&entry)).bytes;
        remote_file *shard = find_file(self, name);
        if (!shard)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "%s names %s, which is not beside it; try another revision",
                              weight_index, name);
        shard->is_wanted = true;
    }
    return TENON_OK;
}

static tenon_status want_indexed(pull *self, const char *name, tenon_error *error)
{
    char path[PATH_MAX];
    json_object *index;
    TENON_TRY(fetch_file(self, find_file(self, name), path, error));
    TENON_TRY(json_load(path, &index, error));
    const tenon_status status = want_shards(self, name, json_member(index, "weight_map"), error);
    json_object_put(index);
    return status;
}

/* Repositories often hold the same weights in several forms. */
static tenon_status want_weights(pull *self, tenon_error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(weight_forms); i++) {
        if (want(self, weight_forms[i].single))
            return TENON_OK;
        if (want(self, weight_forms[i].index))
            return want_indexed(self, weight_forms[i].index, error);
        if (want(self, weight_forms[i].wildcard))
            return TENON_OK;
    }
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "it has no safetensors and no pytorch_model*.bin; choose a model or a "
                      "revision that has weights in either form");
}

static tenon_status choose_files(pull *self, tenon_error *error)
{
    if (!find_file(self, "config.json"))
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "it has no config.json; choose a model in the format of transformers");
    for (size_t i = 0; i < ARRAY_LENGTH(description_files); i++)
        want(self, description_files[i]);
    if (!find_file(self, "tokenizer.json"))
        for (size_t i = 0; i < ARRAY_LENGTH(older_tokenizer_files); i++)
            want(self, older_tokenizer_files[i]);
    return want_weights(self, error);
}

static tenon_status link_file(const pull *self, const remote_file *file, tenon_error *error)
{
    char path[PATH_MAX], target[PATH_MAX];
    TENON_TRY(prepare_path(path, error, "%s/snapshots/%s/%s", self->repository,
                           self->listing.commit, file->name));
    if (cache_has_file(path, file->size))
        return TENON_OK;
    snprintf(target, sizeof target, "../../blobs/%s", file->hash);
    unlink(path);
    return symlink(target, path) == 0 || errno == EEXIST ? TENON_OK
                                                         : cache_cannot_write(path, error);
}

static tenon_status write_ref(const pull *self, const char *revision, tenon_error *error)
{
    char path[PATH_MAX], draft[PATH_MAX];
    TENON_TRY(prepare_path(path, error, "%s/refs/%s", self->repository, revision));
    TENON_TRY(prepare_path(draft, error, "%s/ref-%d.incomplete", self->repository, getpid()));
    FILE *file = fopen(draft, "we");
    if (!file)
        return cache_cannot_write(draft, error);
    const bool is_written = fputs(self->listing.commit, file) >= 0;
    if (fclose(file) == 0 && is_written && rename(draft, path) == 0)
        return TENON_OK;
    const tenon_status status = cache_cannot_write(path, error);
    unlink(draft);
    return status;
}

static tenon_status pull_revision(pull *self, const char *revision, tenon_error *error)
{
    TENON_TRY(hub_repository_folder(self->name, self->repository, error));
    TENON_TRY(hub_client_open(&self->client, error));
    TENON_TRY(listing_fetch(&self->listing, self->client, self->name, revision, error));
    TENON_TRY(choose_files(self, error));

    const remote_file *files = self->listing.files;
    char path[PATH_MAX];
    for (size_t i = 0; i < self->listing.count; i++)
        if (files[i].is_wanted)
            TENON_TRY(fetch_file(self, &files[i], path, error));
    for (size_t i = 0; i < self->listing.count; i++)
        if (files[i].is_wanted)
            TENON_TRY(link_file(self, &files[i], error));
    return strcmp(revision, self->listing.commit) == 0 ? TENON_OK
                                                       : write_ref(self, revision, error);
}

tenon_status pull_model(const char *name, const char *revision, tenon_error *error)
{
    pull self = {.name = name};
    const tenon_status status = pull_revision(&self, revision, error);
    if (status != TENON_OK)
        error_prefix(error, "cannot pull %s", name);
    listing_free(&self.listing);
    hub_client_close(self.client);
    return status;
}
