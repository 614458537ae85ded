/* Chooses a model's files, and fetches them. */
#include "cli/pull/pull.h"

#include "cli/pull/cache.h"
#include "text/chat_source.h"
#include "text/component.h"

#include <fnmatch.h>
#include <json_object_iterator.h>
#include <string.h>

/* One file, an index of shards, or whatever there is; in order of preference. */
static const struct {
    load_format format;
    const char *single, *index, *wildcard;
} weight_forms[] = {
    {LOAD_FORMAT_SAFETENSORS, "model.safetensors", "model.safetensors.index.json", "*.safetensors"},
    {LOAD_FORMAT_PT, "pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model*.bin"},
};

static const char *const description_files[] = {
    "config.json",          "generation_config.json", "hf_quant_config.json",
    "quantize_config.json", "quant_config.json",      "kv_cache_scales.json",
    "tokenizer.json",       "tokenizer_config.json",  "special_tokens_map.json",
    "added_tokens.json",    "chat_template.jinja",    "chat_template.json",
};
static const char *const older_tokenizer_files[] = {"tokenizer.model", "vocab.json", "merges.txt"};

typedef struct pull {
    hub_model model;
    load_format format;
    hub_client *client;
    remote_listing listing;
    char repository[PATH_MAX];
} pull;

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
        const bool matches = fnmatch(wildcard, self->listing.files[i].name, FNM_PATHNAME) == 0;
        self->listing.files[i].is_wanted |= matches;
        count += matches;
    }
    return count;
}

/* Sets `path` to where the content then lies. */
static tenon_status fetch_file(pull *self, const remote_file *file, char path[PATH_MAX],
                               tenon_error *error)
{
    if (cache_snapshot_has(self->repository, self->listing.commit, file, path))
        return TENON_OK;

    char prefix[URL_BYTES], url[URL_BYTES];
    const char *slash = strchr(file->name, '/');
    snprintf(prefix, sizeof prefix, "%s/resolve/%s%s", self->model.name, self->listing.commit,
             slash ? "/" CHAT_TEMPLATE_FOLDER : "");
    TENON_TRY(hub_client_url(self->client, url, prefix, slash ? slash + 1 : file->name, error));
    const tenon_status status =
        cache_fetch_blob(self->repository, self->client, url, file, path, error);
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
        if (self->format != LOAD_FORMAT_AUTO && self->format != weight_forms[i].format)
            continue;
        if (want(self, weight_forms[i].single))
            return TENON_OK;
        if (want(self, weight_forms[i].index))
            return want_indexed(self, weight_forms[i].index, error);
        if (want(self, weight_forms[i].wildcard))
            return TENON_OK;
    }
    if (self->format != LOAD_FORMAT_AUTO)
        return TENON_FAIL(
            error, TENON_ERROR_UNSUPPORTED,
            "it has no weights in the form that load_format asks for; set it to auto");
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "it has no safetensors and no pytorch_model*.bin; choose a model or a "
                      "revision that has weights in either form");
}

static tenon_status choose_files(pull *self, tenon_error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(description_files); i++)
        want(self, description_files[i]);
    want(self, CHAT_TOOL_TEMPLATE_FILE);
    bool has_tokenizer = find_file(self, "tokenizer.json") != NULL;
    if (!has_tokenizer)
        for (size_t i = 0; i < ARRAY_LENGTH(older_tokenizer_files); i++)
            has_tokenizer |= want(self, older_tokenizer_files[i]) > 0;

    const bool needs_weights = self->format != LOAD_FORMAT_DUMMY;
    if (!find_file(self, "config.json") && (needs_weights || !has_tokenizer))
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "it has no config.json; choose a model in the format of transformers%s",
                          has_tokenizer ? ", or add --load-format dummy for its tokenizer" : "");
    return needs_weights ? want_weights(self, error) : TENON_OK;
}

static tenon_status pull_revision(pull *self, tenon_error *error)
{
    const char *revision = hub_revision(self->model);
    TENON_TRY(hub_repository_folder(self->model, self->repository, error));
    TENON_TRY(hub_client_open(&self->client, error));
    TENON_TRY(listing_fetch(&self->listing, self->client, self->model.name, revision, error));
    TENON_TRY(choose_files(self, error));

    char path[PATH_MAX];
    for (size_t i = 0; i < self->listing.count; i++)
        if (self->listing.files[i].is_wanted)
            TENON_TRY(fetch_file(self, &self->listing.files[i], path, error));
    return cache_publish(self->repository, &self->listing, revision, error);
}

tenon_status pull_model(hub_model model, load_format format, tenon_error *error)
{
    pull self = {.model = model, .format = format};
    const tenon_status status = pull_revision(&self, error);
    if (status != TENON_OK)
        error_prefix(error, "cannot pull %s", model.name);
    listing_free(&self.listing);
    hub_client_close(self.client);
    return status;
}
