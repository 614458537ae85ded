#include "text/pipeline.h"
#include "text/token_list.h"
#include "text/unicode.h"

#include <stdlib.h>

/* Everything that one call changes, so that the tokenizer itself can be shared. */
typedef struct encoder {
    const tokenizer *tokenizer;
    bool special_as_text;
    token_list *tokens;
    text_buffer normalized[2];
    splitter_run splitting;
    bpe_scratch merging;
} encoder;

typedef tenon_status encode_stage(encoder *self, text_span text, bool at_start, tenon_error *error);

static tenon_status encode_word(void *context, text_span word, tenon_error *error)
{
    encoder *self = context;
    return bpe_encode(&self->tokenizer->model, word, &self->merging, self->tokens, error);
}

static tenon_status encode_words(encoder *self, text_span text, bool at_start, tenon_error *error)
{
    return splitter_split(&self->splitting, text, at_start, error);
}

/* Emits the trie's tokens, and hands the text between them to the next stage. */
static tenon_status encode_around(encoder *self, const token_trie *trie, encode_stage *next,
                                  text_span text, bool at_start, tenon_error *error)
{
    added_scan scan = {.tokens = &self->tokenizer->added,
                       .trie = trie,
                       .text = text,
                       .special_as_text = self->special_as_text};
    for (;; at_start = false) {
        text_span before;
        const uint32_t id = added_scan_next(&scan, &before);
        TENON_TRY(next(self, before, at_start, error));
        if (id == TOKEN_NONE)
            return TENON_OK;
        TENON_TRY(token_list_append(self->tokens, &id, 1, error));
    }
}

static tenon_status encode_normalized(encoder *self, text_span text, bool at_start,
                                      tenon_error *error)
{
    TENON_TRY(normalizer_apply(&self->tokenizer->normalizer, &text, self->normalized, error));
    return encode_around(self, &self->tokenizer->added.normalized, encode_words, text, at_start,
                         error);
}

static tenon_status encode_framed(encoder *self, text_span text, const text_frame *frame,
                                  tenon_error *error)
{
    TENON_TRY(token_list_append(self->tokens, frame->before.ids, frame->before.count, error));
    TENON_TRY(
        encode_around(self, &self->tokenizer->added.raw, encode_normalized, text, true, error));
    return token_list_append(self->tokens, frame->after.ids, frame->after.count, error);
}

tenon_status tokenizer_encode(const tokenizer *self, const char *text, size_t length,
                              encode_flags flags, token_list *tokens, tenon_error *error)
{
    const text_span whole = {length ? text : "", length};
    const size_t valid = unicode_valid_length(whole);
    if (valid < length)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the text is not UTF-8 at byte %zu (0x%02X): convert it to UTF-8", valid,
                          (uint8_t)text[valid]);

    static const text_frame no_frame;
    encoder run = {
        .tokenizer = self,
        .special_as_text = flags & ENCODE_SPECIAL_AS_TEXT,
        .tokens = tokens,
        .splitting = {.splitter = &self->splitter, .take_word = encode_word, .context = &run},
    };
    const size_t count_before = tokens->count;
    const tenon_status status =
        encode_framed(&run, whole, flags & ENCODE_ADD_SPECIAL ? &self->frame : &no_frame, error);
    if (status != TENON_OK)
        tokens->count = count_before;

    free(run.normalized[0].bytes);
    free(run.normalized[1].bytes);
    splitter_run_free(&run.splitting);
    bpe_scratch_free(&run.merging);
    return status;
}
