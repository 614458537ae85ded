#include "engine/engine.h"

#include "engine/request_check.h"

#include <stdlib.h>

static tenon_status need_tokenizer(const tenon_engine *engine, tenon_error *error)
{
    if (engine->description.tokenizer)
        return TENON_OK;
    return TENON_FAIL(error, TENON_ERROR_INVALID,
                      "%s has no tokenizer: set tokenizer to a folder with one, or use token ids",
                      engine->description.folder);
}

static tenon_status check_flags(uint32_t flags, uint32_t known, tenon_error *error)
{
    if (flags & ~known)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "the flags 0x%x are of a later version: upgrade libtenon", flags);
    return TENON_OK;
}

/* Gives the list to the caller, if it was made without failure. */
static tenon_status hand_over(tenon_status status, token_list *list, int32_t **tokens,
                              size_t *count)
{
    if (status == TENON_OK) {
        *tokens = (int32_t *)list->ids;
        *count = list->count;
    } else {
        token_list_free(list);
    }
    return status;
}

tenon_status tenon_tokenize(const tenon_engine *engine, tenon_text text, uint32_t flags,
                            int32_t **tokens, size_t *count, tenon_error *error)
{
    TENON_TRY(need_tokenizer(engine, error));
    TENON_TRY(
        check_flags(flags, TENON_TOKENIZE_ADD_SPECIAL | TENON_TOKENIZE_SPECIAL_AS_TEXT, error));
    const encode_flags how =
        (flags & TENON_TOKENIZE_ADD_SPECIAL ? ENCODE_ADD_SPECIAL : ENCODE_PLAIN) |
        (flags & TENON_TOKENIZE_SPECIAL_AS_TEXT ? ENCODE_SPECIAL_AS_TEXT : ENCODE_PLAIN);

    token_list list = {0};
    const tenon_status status =
        tokenizer_encode(engine->description.tokenizer, text.bytes, text.length, how, &list, error);
    return hand_over(status, &list, tokens, count);
}

tenon_status tenon_tokenize_chat(const tenon_engine *engine, tenon_text chat, int32_t **tokens,
                                 size_t *count, tenon_error *error)
{
    const model_description *description = &engine->description;
    json_object *root;
    TENON_TRY(need_tokenizer(engine, error));
    TENON_TRY(json_parse(chat.bytes, chat.length, &root, error));

    chat_request request;
    token_list list = {0};
    tenon_status status = chat_request_read(root, &request, error);
    if (status == TENON_OK)
        status =
            chat_encode(description->chat, description->tokenizer, &request, &list, NULL, error);
    json_object_put(root);
    return hand_over(status, &list, tokens, count);
}

tenon_status tenon_detokenize(const tenon_engine *engine, const int32_t *tokens, size_t count,
                              uint32_t flags, char **text, size_t *length, tenon_error *error)
{
    TENON_TRY(need_tokenizer(engine, error));
    TENON_TRY(check_flags(flags, TENON_DETOKENIZE_SKIP_SPECIAL, error));
    TENON_TRY(check_tokens("the list", tokens, count, engine->info.vocab_size, error));
    const tokenizer *vocabulary = engine->description.tokenizer;
    const size_t piece_bytes = text_stream_max_bytes(vocabulary);

    text_stream stream =
        text_stream_start(vocabulary, flags & TENON_DETOKENIZE_SKIP_SPECIAL, NULL, 0);
    text_buffer decoded = {0};
    for (size_t i = 0; i <= count; i++) {
        if (buffer_reserve(&decoded, piece_bytes + 1, error) != TENON_OK) {
            free(decoded.bytes);
            return TENON_ERROR_NO_MEMORY;
        }
        char *end = decoded.bytes + decoded.length;
        decoded.length += i < count ? text_stream_push(&stream, (uint32_t)tokens[i], end)
                                    : text_stream_finish(&stream, end);
    }
    decoded.bytes[decoded.length] = '\0';
    *text = decoded.bytes;
    *length = decoded.length;
    return TENON_OK;
}
