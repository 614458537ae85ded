/* A tokenizer's files in all three formats, and the part "text" through what they describe. */
#include "folder.h"

#include "text/chat.h"
#include "text/grammar/token_index.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_IDS_TRIED = 64,
};

static void check_decoding(const tokenizer *self, const uint32_t *ids, size_t count)
{
    char *piece = malloc(text_stream_max_bytes(self));
    PROMISE(piece);
    text_stream stream = text_stream_start(self, count % 2, ids, count / 2);
    for (size_t i = 0; i <= count; i++) {
        const size_t length = i < count ? text_stream_push(&stream, ids[i], piece)
                                        : text_stream_finish(&stream, piece);
        PROMISE(unicode_valid_length((text_span){piece, length}) == length);
    }
    free(piece);
}

static void check_encoding(const tokenizer *self, fuzz_input text, encode_flags flags)
{
    token_list tokens = {0};
    tenon_error error = {""};
    const char *bytes = text.bytes ? (const char *)text.bytes : "";
    if (fuzz_succeeded(tokenizer_encode(self, bytes, text.size, flags, &tokens, &error), &error))
        check_decoding(self, tokens.ids, tokens.count);
    token_list_free(&tokens);
}

static void check_vocabulary(const tokenizer *self)
{
    uint32_t ids[MAX_IDS_TRIED];
    for (uint32_t i = 0; i < MAX_IDS_TRIED; i++) {
        ids[i] = i % 2 ? i / 2 : tokenizer_size(self) - i / 2;
        size_t length = 0;
        const char *bytes = tokenizer_token_bytes(self, ids[i], &length);
        fuzz_touch(bytes, length);
    }
    check_decoding(self, ids, MAX_IDS_TRIED);

    token_index index = {0};
    tenon_error error = {""};
    const uint32_t vocab_size = MAX(MIN(tokenizer_size(self), 1000), 1);
    fuzz_succeeded(token_index_build(&index, self, vocab_size, &error), &error);
    token_index_free(&index);
}

bool fuzz_tokenizer(fuzz_input input)
{
    const char *folder = fuzz_folder(
        input, (const char *[]){"tokenizer.json", "tokenizer.model", "merges.txt", "vocab.json",
                                "tokenizer_config.json", "special_tokens_map.json",
                                "added_tokens.json", "chat_template.json", NULL});
    tokenizer *self = NULL;
    tenon_error error = {""};
    if (!fuzz_succeeded(tokenizer_open(folder, &self, &error), &error))
        return false;
    check_encoding(self, fuzz_part(input, "text"), ENCODE_ADD_SPECIAL);
    check_encoding(self, fuzz_part(input, "text"), ENCODE_SPECIAL_AS_TEXT);
    check_vocabulary(self);
    tokenizer_close(self);

    chat_template *template = NULL;
    fuzz_succeeded(chat_template_open(folder, NULL, &template, &error), &error);
    chat_template_close(template);
    return true;
}
