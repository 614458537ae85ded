/* merges.txt with vocab.json, as GPT-2 and OPT ship them. They do not say how text is split, so the
 * name of the tokenizer's class has to. */
#include "base/file.h"
#include "text/component.h"
#include "text/formats.h"
#include "text/vocabulary_json.h"

#include <stdlib.h>

#define BYTE_LEVEL_DECODER "\"decoder\": {\"type\": \"ByteLevel\"}"

static const char gpt2[] =
    "{\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false}," BYTE_LEVEL_DECODER
    "}";
static const char gpt2_with_space[] =
    "{\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": true}," BYTE_LEVEL_DECODER
    "}";

static tenon_status read_pipeline(tokenizer *self, const json_object *config, tenon_error *error)
{
    const char *class_name = "GPT2Tokenizer";
    bool add_prefix_space = false;
    TENON_TRY(json_read_string(config, "tokenizer_class", &class_name, error));
    TENON_TRY(json_read_bool(config, "add_prefix_space", &add_prefix_space, error));
    if (!span_starts_with(span_of(class_name), span_of("GPT2Tokenizer")))
        return component_refuse(class_name, "it from tokenizer.json, which save_pretrained writes",
                                error);
    return pipeline_parse(self, add_prefix_space ? gpt2_with_space : gpt2, error);
}

static tenon_status read_merges(bpe_model *model, text_span file, tenon_error *error)
{
    size_t lines = 1;
    for (size_t i = 0; i < file.length; i++)
        lines += file.bytes[i] == '\n';
    text_buffer joined = {0};
    tenon_status status = bpe_reserve_merges(model, lines, error);
    uint32_t rank = 0;
    for (size_t start = 0, end; status == TENON_OK && start < file.length; start = end + 1) {
        end = span_find(file, start, span_of("\n"));
        const text_span line = span_slice(file, start, end);
        if (line.length && !span_starts_with(line, span_of("#version")))
            status = merge_read_text(model, line, rank++, &joined, error);
    }
    free(joined.bytes);
    return status;
}

static tenon_status read_file(tokenizer *self, text_span file, const char *folder,
                              const json_object *config, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(read_pipeline(self, config, error));
    TENON_TRY(path_join(path, folder, "vocab.json", error));
    TENON_TRY(vocabulary_load(&self->model.vocabulary, path, error));
    TENON_TRY(read_merges(&self->model, file, error));
    self->model.unknown_id = TOKEN_NONE;
    bpe_finish(&self->model, false);
    return TENON_OK;
}

const tokenizer_format merges_txt_format = {
    .file_name = "merges.txt",
    .read = read_file,
    .bos = "<|endoftext|>",
    .eos = "<|endoftext|>",
};
