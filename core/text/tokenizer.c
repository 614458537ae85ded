#include "base/file.h"
#include "base/text_file.h"
#include "text/companions.h"

#include <stdlib.h>

/* The first format that the folder holds, or NULL. */
static const tokenizer_format *find_format(const char *folder, char path[PATH_MAX])
{
    static const tokenizer_format *const formats[] = {&tokenizer_json_format, &sentencepiece_format,
                                                      &merges_txt_format};
    tenon_error too_long;
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (path_join(path, folder, formats[i]->file_name, &too_long) == TENON_OK &&
            path_is_present(path))
            return formats[i];
    return NULL;
}

bool tokenizer_exists(const char *folder)
{
    char path[PATH_MAX];
    return find_format(folder, path) != NULL;
}

static tenon_status read_file(tokenizer *self, const tokenizer_format *format, const char *folder,
                              const char *path, const json_object *config, tenon_error *error)
{
    mapped_file binary = {0};
    text_file text = {0};
    TENON_TRY(format->is_binary ? file_map(path, &binary, error)
                                : text_file_read(path, &text, error));
    const text_span content = binary.size ? (text_span){(const char *)binary.bytes, binary.size}
                                          : (text_span){text.bytes ? text.bytes : "", text.length};
    const tenon_status status = format->read(self, content, folder, config, error);
    file_unmap(&binary);
    free(text.bytes);
    if (status != TENON_OK)
        error_prefix(error, "%s", path);
    return status;
}

static tenon_status load(tokenizer *self, const char *folder, companions *extras,
                         tenon_error *error)
{
    char path[PATH_MAX];
    const tokenizer_format *format = find_format(folder, path);
    if (!format)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "%s has no tokenizer.json, tokenizer.model or merges.txt: copy the "
                          "model's tokenizer there",
                          folder);
    TENON_TRY(companions_load(extras, folder, error));
    TENON_TRY(read_file(self, format, folder, path, extras->config, error));
    const tenon_status status = companions_apply(extras, folder, format, self, error);
    if (status != TENON_OK) {
        error_prefix(error, "the tokenizer's settings in %s", folder);
        return status;
    }
    TENON_TRY(added_tokens_finish(&self->added, &self->normalizer, error));
    return decoder_finish(&self->decoder, &self->model.vocabulary, &self->added.sought, error);
}

tenon_status tokenizer_open(const char *folder, tokenizer **opened, tenon_error *error)
{
    *opened = NULL;
    tokenizer *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY(error, "the tokenizer");
    companions extras = {0};
    const tenon_status status = load(self, folder, &extras, error);
    companions_free(&extras);
    if (status == TENON_OK)
        *opened = self;
    else
        tokenizer_close(self);
    return status;
}

void tokenizer_close(tokenizer *self)
{
    if (!self)
        return;
    added_tokens_free(&self->added);
    normalizer_free(&self->normalizer);
    splitter_free(&self->splitter);
    bpe_free(&self->model);
    frame_free(&self->frame);
    decoder_free(&self->decoder);
    free(self);
}

uint32_t tokenizer_size(const tokenizer *self)
{
    const uint32_t words = self->model.vocabulary.size, added = self->added.vocabulary.size;
    return words > added ? words : added;
}

uint32_t tokenizer_bos(const tokenizer *self)
{
    return self->bos;
}

uint32_t tokenizer_eos(const tokenizer *self)
{
    return self->eos;
}

uint32_t tokenizer_find(const tokenizer *self, const char *spelling)
{
    return pipeline_find(self, span_of(spelling));
}

bool tokenizer_is_special(const tokenizer *self, uint32_t id)
{
    return added_tokens_is_special(&self->added, id);
}

const char *tokenizer_token_bytes(const tokenizer *self, uint32_t id, size_t *length)
{
    const text_span bytes = decoder_bytes(&self->decoder, id);
    *length = bytes.length;
    return bytes.bytes;
}
