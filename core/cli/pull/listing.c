#include "cli/pull/listing.h"

#include "text/chat_source.h"
#include "text/component.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_REPLY_BYTES = 64 << 20,
    MAX_PAGES = 100,
    SHA256_DIGITS = 64,
};

static tenon_status refuse_reply(const char *fault, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_IO, "the hub's reply %s; check HF_ENDPOINT", fault);
}

static tenon_status collect(void *body, uint64_t offset, text_span bytes, tenon_error *error)
{
    return offset > MAX_REPLY_BYTES ? refuse_reply("has no end", error)
                                    : buffer_append(body, bytes, error);
}

/* Yields {"reply": ...}, since a reply may be a list and json_parse wants an object. */
static tenon_status fetch_json(hub_client *client, download *job, json_object **root,
                               tenon_error *error)
{
    text_buffer body = {0};
    job->take = collect;
    job->context = &body;
    tenon_status status = buffer_append(&body, span_of("{\"reply\":"), error);
    if (status == TENON_OK)
        status = download_run(client, job, error);
    if (status == TENON_OK)
        status = buffer_append(&body, span_of("}"), error);
    if (status == TENON_OK && json_parse(body.bytes, body.length, root, error) != TENON_OK)
        status = refuse_reply("is not JSON", error);
    job->context = NULL;
    free(body.bytes);
    return status;
}

static tenon_status api_url(hub_client *client, char url[URL_BYTES], const char *name,
                            const char *route, const char *revision, tenon_error *error)
{
    char prefix[URL_BYTES];
    snprintf(prefix, sizeof prefix, "api/models/%s/%s", name, route);
    return hub_client_url(client, url, prefix, revision, error);
}

static tenon_status fetch_commit(remote_listing *self, hub_client *client, const char *name,
                                 const char *revision, tenon_error *error)
{
    char url[URL_BYTES];
    json_object *root;
    TENON_TRY(api_url(client, url, name, "revision", revision, error));
    TENON_TRY(fetch_json(client, &(download){.url = url}, &root, error));
    const char *commit = json_span(json_member(json_member(root, "reply"), "sha")).bytes;
    const bool is_commit = hub_is_hash(commit, HUB_COMMIT_DIGITS);
    if (is_commit)
        memcpy(self->commit, commit, sizeof self->commit);
    json_object_put(root);
    return is_commit ? TENON_OK : refuse_reply("names no commit", error);
}

static tenon_status keep_files(remote_listing *self, const json_object *page, tenon_error *error)
{
    if (!json_object_is_type(page, json_type_array))
        return refuse_reply("is no list of files", error);
    for (size_t i = 0; i < json_length(page); i++) {
        json_object *entry = json_object_array_get_idx(page, i);
        if (strcmp(json_span(json_member(entry, "type")).bytes, "file") != 0) {
            const char *folder = json_span(json_member(entry, "path")).bytes;
            self->has_template_folder |= strcmp(folder, CHAT_TEMPLATE_FOLDER) == 0;
            continue;
        }
        if (json_object_array_add(self->entries, entry) != 0)
            return FAIL_NO_MEMORY(error, "the list of files");
        json_object_get(entry);
    }
    return TENON_OK;
}

static tenon_status fetch_entries(remote_listing *self, hub_client *client, const char *first_page,
                                  tenon_error *error)
{
    char url[2 * URL_BYTES];
    download job = {0};
    for (int page = 0; page < MAX_PAGES; page++) {
        snprintf(url, sizeof url, "%s%s", first_page, job.next_query);
        job = (download){.url = url};
        json_object *root;
        TENON_TRY(fetch_json(client, &job, &root, error));
        const tenon_status status = keep_files(self, json_member(root, "reply"), error);
        json_object_put(root);
        if (status != TENON_OK || !job.next_query[0])
            return status;
    }
    return refuse_reply("has no last page", error);
}

/* Names and hashes become paths, so neither is taken on trust. */
static tenon_status read_entry(const json_object *entry, remote_file *file, tenon_error *error)
{
    const json_object *lfs = json_member(entry, "lfs");
    *file = (remote_file){
        .name = json_span(json_member(entry, "path")).bytes,
        .hash = json_span(json_member(lfs ? lfs : entry, "oid")).bytes,
        .is_lfs = lfs != NULL,
        .size = json_object_get_uint64(json_member(entry, "size")),
    };
    const text_span folder = span_of(CHAT_TEMPLATE_FOLDER "/");
    const size_t skipped = span_starts_with(span_of(file->name), folder) ? folder.length : 0;
    if (!hub_is_relative_path(file->name) || strchr(file->name + skipped, '/'))
        return refuse_reply("lists a file outside the model's folder", error);
    if (file->hash[0] == '*')
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "the model is gated: accept its terms on its page, and set HF_TOKEN");
    if (!hub_is_hash(file->hash, lfs ? SHA256_DIGITS : HUB_COMMIT_DIGITS))
        return refuse_reply("lists a file without its checksum", error);
    return TENON_OK;
}

tenon_status listing_fetch(remote_listing *self, hub_client *client, const char *name,
                           const char *revision, tenon_error *error)
{
    TENON_TRY(fetch_commit(self, client, name, revision, error));
    self->entries = json_object_new_array();
    if (!self->entries)
        return FAIL_NO_MEMORY(error, "the list of files");
    char url[URL_BYTES], route[sizeof "tree/" + HUB_COMMIT_DIGITS];
    TENON_TRY(api_url(client, url, name, "tree", self->commit, error));
    TENON_TRY(fetch_entries(self, client, url, error));
    if (self->has_template_folder) {
        snprintf(route, sizeof route, "tree/%s", self->commit);
        TENON_TRY(api_url(client, url, name, route, CHAT_TEMPLATE_FOLDER, error));
        TENON_TRY(fetch_entries(self, client, url, error));
    }

    self->files = calloc(json_length(self->entries) + 1, sizeof *self->files);
    if (!self->files)
        return FAIL_NO_MEMORY(error, "the list of files");
    for (; self->count < json_length(self->entries); self->count++)
        TENON_TRY(read_entry(json_object_array_get_idx(self->entries, self->count),
                             &self->files[self->count], error));
    return TENON_OK;
}

void listing_free(remote_listing *self)
{
    json_object_put(self->entries);
    free(self->files);
}
