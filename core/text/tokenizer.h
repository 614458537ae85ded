/* Text to token ids and back, as the `tokenizers` library does it for the same files. */
#ifndef TENON_TEXT_TOKENIZER_H
#define TENON_TEXT_TOKENIZER_H

#include "base/error.h"

#define TOKEN_NONE UINT32_MAX

/* Never changes once open, so any number of threads may share it. */
typedef struct tokenizer tokenizer;

/* Whether a model's folder holds tokenizer files at all. */
bool tokenizer_exists(const char *folder);
tenon_status tokenizer_open(const char *folder, tokenizer **opened, tenon_error *error);
void tokenizer_close(tokenizer *self); /* takes NULL */

/* One more than the largest id. A model's vocabulary may be padded beyond it. */
uint32_t tokenizer_size(const tokenizer *self);
/* As tokenizer_config.json names them, or TOKEN_NONE. */
uint32_t tokenizer_bos(const tokenizer *self);
uint32_t tokenizer_eos(const tokenizer *self);
/* The id with this spelling in the vocabulary or among the added tokens, or TOKEN_NONE. */
uint32_t tokenizer_find(const tokenizer *self, const char *spelling);
bool tokenizer_is_special(const tokenizer *self, uint32_t id);
/* What the token adds in the middle of a text: maybe part of a character, and nothing for an id
 * that the tokenizer lacks. Borrowed, and not terminated. */
const char *tokenizer_token_bytes(const tokenizer *self, uint32_t id, size_t *length);

/* Starts as {0}. */
typedef struct token_list {
    uint32_t *ids;
    size_t count, capacity;
} token_list;

void token_list_free(token_list *list);

typedef enum encode_flags {
    ENCODE_PLAIN = 0,
    /* Surround the text with the model's own tokens, such as BOS: what a prompt wants. */
    ENCODE_ADD_SPECIAL = 1 << 0,
    /* Spellings of special tokens, such as "</s>", stay ordinary text. */
    ENCODE_SPECIAL_AS_TEXT = 1 << 1,
} encode_flags;

/* Appends to `tokens`, or on failure leaves its ids as they were. The text must be UTF-8, and may
 * hold NUL. */
tenon_status tokenizer_encode(const tokenizer *self, const char *text, size_t length,
                              encode_flags flags, token_list *tokens, tenon_error *error);
/* The same as ENCODE_PLAIN, but no special token takes in a byte for which `quoted` is set. That
 * has `length` entries, or is NULL. */
tenon_status tokenizer_encode_quoted(const tokenizer *self, const char *text, size_t length,
                                     const bool *quoted, token_list *tokens, tenon_error *error);

/* Decodes one sequence, token by token, into whole characters. Bytes that can never form one become
 * U+FFFD. It owns nothing, and may be copied. */
typedef struct text_stream {
    const tokenizer *tokenizer;
    bool skip_special;
    bool at_start; /* SentencePiece drops the space that begins a text */
    uint8_t pending_count;
    uint8_t pending[4]; /* the beginning of a character */
} text_stream;

/* The most bytes that one push or finish can write. */
size_t text_stream_max_bytes(const tokenizer *self);

/* `context` is the tokens that the text continues, such as a prompt; it may be empty. */
text_stream text_stream_start(const tokenizer *self, bool skip_special, const uint32_t *context,
                              size_t context_count);
/* Both return how many bytes they wrote to `text`, often none, and do not terminate it. */
size_t text_stream_push(text_stream *stream, uint32_t id, char *text);
size_t text_stream_finish(text_stream *stream, char *text);

#endif
