#include "text/companions.h"

#include "base/file.h"
#include "base/log.h"
#include "text/json_text.h"
#include "text/token_list.h"
#include "text/vocabulary_json.h"

#include <json_object_iterator.h>
#include <stdlib.h>

static const char token_table[] = "added_tokens_decoder";

static tenon_status load_if_present(const char *folder, const char *name, json_object **root,
                                    tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, name, error));
    return path_is_present(path) ? json_load(path, root, error) : TENON_OK;
}

tenon_status companions_load(companions *self, const char *folder, tenon_error *error)
{
    TENON_TRY(load_if_present(folder, "tokenizer_config.json", &self->config, error));
    if (json_member(self->config, token_table))
        return TENON_OK;
    return load_if_present(folder, "special_tokens_map.json", &self->special_tokens_map, error);
}

void companions_free(companions *self)
{
    json_object_put(self->config);
    json_object_put(self->special_tokens_map);
}

static tenon_status add_token_table(tokenizer *target, json_object *table, tenon_error *error)
{
    if (!json_object_is_type(table, json_type_object))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must map ids to tokens", token_table);
    const struct json_object_iterator end = json_object_iter_end(table);
    for (struct json_object_iterator entry = json_object_iter_begin(table);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry)) {
        const json_object *token = json_object_iter_peek_value(&entry);
        uint32_t id = pipeline_find(target, json_span(json_member(token, "content")));
        if (id == TOKEN_NONE) {
            const char *key = json_object_iter_peek_name(&entry);
            char *rest;
            const unsigned long number = strtoul(key, &rest, 10);
            id = rest == key || *rest || number > TOKEN_NONE ? TOKEN_NONE : (uint32_t)number;
        }
        TENON_TRY(added_tokens_read(&target->added, token, id, error));
    }
    return TENON_OK;
}

static tenon_status add_token_file(tokenizer *target, const char *folder, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, "added_tokens.json", error));
    vocabulary listed = {0};
    tenon_status status = path_is_present(path) ? vocabulary_load(&listed, path, error) : TENON_OK;
    for (uint32_t id = 0; status == TENON_OK && id < listed.size; id++) {
        const text_span spelling = vocabulary_spelling(&listed, id);
        if (spelling.length && vocabulary_find(&target->added.vocabulary, spelling) == TOKEN_NONE)
            status = added_tokens_add(&target->added, spelling,
                                      (added_token){.id = id, .normalized = true}, error);
    }
    vocabulary_free(&listed);
    return status;
}

static const json_object *setting(const companions *self, const char *key)
{
    const json_object *value = json_member(self->special_tokens_map, key);
    return value ? value : json_member(self->config, key);
}

/* A named token is written as its spelling, or as an object that holds it. */
static text_span spelling_of(const json_object *token)
{
    const json_object *content = json_member(token, "content");
    return json_span(content ? content : token);
}

text_span companions_token(const companions *self, const char *name)
{
    return spelling_of(setting(self, name));
}

/* Naming a token makes it special. One that no file gives an id has no row in the model either. */
static tenon_status make_special(tokenizer *target, text_span spelling, uint32_t *id,
                                 tenon_error *error)
{
    *id = vocabulary_find(&target->added.vocabulary, spelling);
    if (*id != TOKEN_NONE) {
        target->added.by_id[*id].special = true;
        return TENON_OK;
    }
    *id = pipeline_find(target, spelling);
    const added_token token = {.id = *id, .special = true};
    return *id == TOKEN_NONE ? TENON_OK : added_tokens_add(&target->added, spelling, token, error);
}

static tenon_status add_named_tokens(const companions *self, const tokenizer_format *format,
                                     tokenizer *target, tenon_error *error)
{
    const json_object *bos = setting(self, "bos_token"), *eos = setting(self, "eos_token");
    TENON_TRY(
        make_special(target, bos ? spelling_of(bos) : span_of(format->bos), &target->bos, error));
    TENON_TRY(
        make_special(target, eos ? spelling_of(eos) : span_of(format->eos), &target->eos, error));

    uint32_t id;
    TENON_TRY(make_special(target, companions_token(self, "unk_token"), &id, error));
    TENON_TRY(make_special(target, companions_token(self, "pad_token"), &id, error));
    const json_object *others = setting(self, "extra_special_tokens");
    if (json_length(others) == 0)
        others = setting(self, "additional_special_tokens");
    for (size_t i = 0; i < json_length(others); i++)
        TENON_TRY(
            make_special(target, spelling_of(json_object_array_get_idx(others, i)), &id, error));
    return TENON_OK;
}

/* As in transformers 5, add_bos_token and add_eos_token count only without tokenizer.json. */
static tenon_status settle_side(const companions *self, const tokenizer_format *format,
                                const char *key, bool wanted, uint32_t id, token_list *side,
                                tenon_error *error)
{
    TENON_TRY(json_read_bool(self->config, key, &wanted, error));
    if (!format->has_frame)
        return wanted && id != TOKEN_NONE ? token_list_append(side, &id, 1, error) : TENON_OK;
    if (json_member(self->config, key) && wanted != (side->count > 0))
        log_write(TENON_LOG_NOTICE,
                  "%s in tokenizer_config.json contradicts the post_processor in %s, which counts",
                  key, format->file_name);
    return TENON_OK;
}

tenon_status companions_apply(const companions *self, const char *folder,
                              const tokenizer_format *format, tokenizer *target, tenon_error *error)
{
    json_object *table = json_member(self->config, token_table);
    TENON_TRY(table ? add_token_table(target, table, error)
                    : add_token_file(target, folder, error));
    TENON_TRY(add_named_tokens(self, format, target, error));
    TENON_TRY(settle_side(self, format, "add_bos_token", format->add_bos, target->bos,
                          &target->frame.before, error));
    return settle_side(self, format, "add_eos_token", false, target->eos, &target->frame.after,
                       error);
}
