/* What a tokenizer is made of, in the order that text passes through it. */
#ifndef TENON_TEXT_PIPELINE_H
#define TENON_TEXT_PIPELINE_H

#include "text/added_tokens.h"
#include "text/bpe.h"
#include "text/decoder.h"
#include "text/frame.h"
#include "text/splitter.h"

struct tokenizer {
    added_tokens added;
    text_normalizer normalizer;
    splitter splitter;
    bpe_model model;
    text_frame frame;
    decoder decoder;
    uint32_t bos, eos;
};

/* Reads the normalizer, pre-tokenizer and decoder from JSON shaped like tokenizer.json. */
tenon_status pipeline_read(tokenizer *self, const json_object *root, tenon_error *error);
tenon_status pipeline_parse(tokenizer *self, const char *json, tenon_error *error);

uint32_t pipeline_find(const tokenizer *self, text_span spelling); /* or TOKEN_NONE */

#endif
