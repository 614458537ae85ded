#include "text/pipeline.h"
#include "text/token_list.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <string.h>

/* Everything that one call changes, so that the tokenizer itself can be shared. */
typedef struct encoder {
    const tokenizer *tokenizer;
    bool special_as_text;
    text_span whole;
    const bool *quoted; /* [whole.length], or NULL */
    token_list *tokens;
    text_buffer normalized[2];
    text_buffer pieces, pieces_quoted; /* normalized piece by piece, and a bool for each byte */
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
                                  text_span text, const bool *quoted, bool at_start,
                                  tenon_error *error)
{
    added_scan scan = {.tokens = &self->tokenizer->added,
                       .trie = trie,
                       .text = text,
                       .special_as_text = self->special_as_text,
                       .quoted = quoted};
    for (;; at_start = false) {
        text_span before;
        const uint32_t id = added_scan_next(&scan, &before);
        TENON_TRY(next(self, before, at_start, error));
        if (id == TOKEN_NONE)
            return TENON_OK;
        TENON_TRY(token_list_append(self->tokens, &id, 1, error));
    }
}

/* Normalizes quoted and other pieces apart, so that it stays known which bytes are which. */
static tenon_status normalize_in_pieces(encoder *self, text_span *text, tenon_error *error)
{
    const bool *quoted = self->quoted + (text->bytes - self->whole.bytes);
    self->pieces.length = 0;
    for (size_t start = 0, end = 0; start < text->length; start = end) {
        while (end < text->length && quoted[end] == quoted[start])
            end++;
        text_span piece = span_slice(*text, start, end);
        TENON_TRY((start ? normalizer_continue : normalizer_apply)(
            &self->tokenizer->normalizer, &piece, self->normalized, error));
        TENON_TRY(buffer_reserve(&self->pieces_quoted, self->pieces.length + piece.length, error));
        memset(self->pieces_quoted.bytes + self->pieces.length, quoted[start], piece.length);
        TENON_TRY(buffer_append(&self->pieces, piece, error));
    }
    *text = buffer_span(&self->pieces);
    return TENON_OK;
}

static tenon_status encode_normalized(encoder *self, text_span text, bool at_start,
                                      tenon_error *error)
{
    const added_tokens *added = &self->tokenizer->added;
    TENON_TRY(self->quoted && added->normalizes_special
                  ? normalize_in_pieces(self, &text, error)
                  : normalizer_apply(&self->tokenizer->normalizer, &text, self->normalized, error));
    return encode_around(self, &added->normalized, encode_words, text,
                         (const bool *)self->pieces_quoted.bytes, at_start, error);
}

static tenon_status encode_framed(encoder *self, const text_frame *frame, tenon_error *error)
{
    TENON_TRY(token_list_append(self->tokens, frame->before.ids, frame->before.count, error));
    TENON_TRY(encode_around(self, &self->tokenizer->added.raw, encode_normalized, self->whole,
                            self->quoted, true, error));
    return token_list_append(self->tokens, frame->after.ids, frame->after.count, error);
}

static tenon_status encode(const tokenizer *self, const char *text, size_t length,
                           const bool *quoted, encode_flags flags, token_list *tokens,
                           tenon_error *error)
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
        .whole = whole,
        .quoted = quoted,
        .tokens = tokens,
        .splitting = {.splitter = &self->splitter, .take_word = encode_word, .context = &run},
    };
    const size_t count_before = tokens->count;
    const tenon_status status =
        encode_framed(&run, flags & ENCODE_ADD_SPECIAL ? &self->frame : &no_frame, error);
    if (status != TENON_OK)
        tokens->count = count_before;

    free(run.normalized[0].bytes);
    free(run.normalized[1].bytes);
    free(run.pieces.bytes);
    free(run.pieces_quoted.bytes);
    splitter_run_free(&run.splitting);
    bpe_scratch_free(&run.merging);
    return status;
}

tenon_status tokenizer_encode(const tokenizer *self, const char *text, size_t length,
                              encode_flags flags, token_list *tokens, tenon_error *error)
{
    return encode(self, text, length, NULL, flags, tokens, error);
}

tenon_status tokenizer_encode_quoted(const tokenizer *self, const char *text, size_t length,
                                     const bool *quoted, token_list *tokens, tenon_error *error)
{
    return encode(self, text, length, quoted, ENCODE_PLAIN, tokens, error);
}
