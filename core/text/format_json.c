/* tokenizer.json, the file of the `tokenizers` library. */
#include "text/component.h"
#include "text/formats.h"
#include "text/vocabulary_json.h"

#include <stdlib.h>
#include <string.h>

static tenon_status check_kind(const json_object *model, tenon_error *error)
{
    const char *type = json_member(model, "merges") ? "BPE" : "a model without merges";
    double dropout = 0;
    TENON_TRY(json_read_string(model, "type", &type, error));
    TENON_TRY(json_read_number(model, "dropout", &dropout, error));
    if (strcmp(type, "BPE") != 0)
        return component_refuse(type, "BPE", error);
    if (dropout != 0)
        return component_refuse("dropout", "BPE without it", error);
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < ARRAY_LENGTH(affixes); i++)
        if (json_span(json_member(model, affixes[i])).length)
            return component_refuse(affixes[i], "BPE without it", error);
    return TENON_OK;
}

static tenon_status add_merge(bpe_model *model, text_span left, text_span right, uint32_t rank,
                              text_buffer *joined, tenon_error *error)
{
    joined->length = 0;
    TENON_TRY(buffer_append(joined, left, error));
    TENON_TRY(buffer_append(joined, right, error));
    if (!bpe_add_merge(model, buffer_span(joined), left.length, rank))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the merge \"%.*s %.*s\" does not join two tokens into a third",
                          (int)left.length, left.bytes, (int)right.length, right.bytes);
    return TENON_OK;
}

tenon_status merge_read_text(bpe_model *model, text_span merge, uint32_t rank, text_buffer *joined,
                             tenon_error *error)
{
    const size_t space = span_find(merge, 0, span_of(" "));
    return add_merge(model, span_slice(merge, 0, space),
                     span_slice(merge, space + (space < merge.length), merge.length), rank, joined,
                     error);
}

/* Newer files write a merge as a pair, so that it can hold spaces. */
static tenon_status read_merges(bpe_model *model, const json_object *merges, tenon_error *error)
{
    if (!json_object_is_type(merges, json_type_array))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"merges\" must be a list");
    text_buffer joined = {0};
    tenon_status status = bpe_reserve_merges(model, json_length(merges), error);
    for (uint32_t rank = 0; status == TENON_OK && rank < json_length(merges); rank++) {
        const json_object *merge = json_object_array_get_idx(merges, rank);
        if (json_length(merge) == 2)
            status =
                add_merge(model, json_span(json_object_array_get_idx(merge, 0)),
                          json_span(json_object_array_get_idx(merge, 1)), rank, &joined, error);
        else
            status = merge_read_text(model, json_span(merge), rank, &joined, error);
    }
    free(joined.bytes);
    return status;
}

static tenon_status read_model(bpe_model *model, const json_object *object, tenon_error *error)
{
    bool byte_fallback = false;
    TENON_TRY(check_kind(object, error));
    TENON_TRY(json_read_bool(object, "byte_fallback", &byte_fallback, error));
    TENON_TRY(json_read_bool(object, "fuse_unk", &model->fuse_unknown, error));
    TENON_TRY(json_read_bool(object, "ignore_merges", &model->ignore_merges, error));
    TENON_TRY(vocabulary_read(&model->vocabulary, json_member(object, "vocab"), error));
    TENON_TRY(read_merges(model, json_member(object, "merges"), error));
    model->unknown_id =
        vocabulary_find(&model->vocabulary, json_span(json_member(object, "unk_token")));
    bpe_finish(model, byte_fallback);
    return TENON_OK;
}

/* "truncation" and "padding" describe batches for training; transformers overrides them too. */
static tenon_status read_root(tokenizer *self, const json_object *root, tenon_error *error)
{
    TENON_TRY(read_model(&self->model, json_member(root, "model"), error));
    TENON_TRY(pipeline_read(self, root, error));
    const json_object *added = json_member(root, "added_tokens");
    for (size_t i = 0; i < json_length(added); i++) {
        const json_object *entry = json_object_array_get_idx(added, i);
        uint32_t id = TOKEN_NONE;
        TENON_TRY(json_read_uint32(entry, "id", &id, error));
        TENON_TRY(added_tokens_read(&self->added, entry, id, error));
    }
    return frame_read(&self->frame, root, tokenizer_size(self), error);
}

static tenon_status read_file(tokenizer *self, text_span file, const char *folder,
                              const json_object *config, tenon_error *error)
{
    (void)folder;
    (void)config;
    json_object *root;
    TENON_TRY(vocabulary_parse_json(file, &root, error));
    const tenon_status status = read_root(self, root, error);
    json_object_put(root);
    return status;
}

const tokenizer_format tokenizer_json_format = {
    .file_name = "tokenizer.json",
    .read = read_file,
    .has_frame = true,
    .bos = "",
    .eos = "",
};
