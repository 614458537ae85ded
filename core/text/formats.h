/* The files that a tokenizer can come from. */
#ifndef TENON_TEXT_FORMATS_H
#define TENON_TEXT_FORMATS_H

#include "text/pipeline.h"

typedef struct tokenizer_format {
    const char *file_name;
    bool is_binary;
    /* Fills the model, the pipeline and the file's own added tokens. `config` may be NULL. */
    tenon_status (*read)(tokenizer *self, text_span file, const char *folder,
                         const json_object *config, tenon_error *error);
    /* Whether the file says what surrounds a text. If not, tokenizer_config.json does, and these
     * are its defaults. */
    bool has_frame;
    bool add_bos;
    const char *bos, *eos;
} tokenizer_format;

extern const tokenizer_format tokenizer_json_format;
extern const tokenizer_format sentencepiece_format;
extern const tokenizer_format merges_txt_format;

/* Adds a merge written as "left right". `joined` is scratch space. */
tenon_status merge_read_text(bpe_model *model, text_span merge, uint32_t rank, text_buffer *joined,
                             tenon_error *error);

#endif
