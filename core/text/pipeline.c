#include "text/pipeline.h"

#include <string.h>

tenon_status pipeline_read(tokenizer *self, const json_object *root, tenon_error *error)
{
    TENON_TRY(normalizer_read(&self->normalizer, root, error));
    TENON_TRY(splitter_read(&self->splitter, root, error));
    return decoder_read(&self->decoder, root, error);
}

tenon_status pipeline_parse(tokenizer *self, const char *json, tenon_error *error)
{
    json_object *root;
    TENON_TRY(json_parse(json, strlen(json), &root, error));
    const tenon_status status = pipeline_read(self, root, error);
    json_object_put(root);
    return status;
}

uint32_t pipeline_find(const tokenizer *self, text_span spelling)
{
    const uint32_t id = vocabulary_find(&self->added.vocabulary, spelling);
    return id != TOKEN_NONE ? id : vocabulary_find(&self->model.vocabulary, spelling);
}
