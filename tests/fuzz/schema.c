/* A JSON schema, and a random walk through the tokens that its grammar allows. */
#include "folder.h"

#include "text/grammar/matcher.h"
#include "text/grammar/schema.h"
#include "text/unicode.h"

#include <json_tokener.h>
#include <stdlib.h>

enum {
    MAX_WALK = 24,
};

static const token_index *shared_index(void)
{
    static token_index index;
    const tokenizer *source = fuzz_shared_tokenizer();
    tenon_error error;
    if (!index.tokenizer)
        PROMISE(token_index_build(&index, source, tokenizer_size(source) + 1, &error) == TENON_OK);
    return &index;
}

/* TOKEN_NONE if the mask is empty. */
static uint32_t first_allowed(const uint32_t *mask, uint32_t count, uint32_t from)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t token = (from + i) % count;
        if (mask[token / 32] >> (token % 32) & 1)
            return token;
    }
    return TOKEN_NONE;
}

static void check_document(text_buffer *text)
{
    PROMISE(unicode_valid_length(buffer_span(text)) == text->length);
    tenon_error error;
    PROMISE(buffer_append(text, (text_span){"", 1}, &error) == TENON_OK);
    json_tokener *reader = json_tokener_new_ex(4 * MAX_WALK);
    json_object_put(json_tokener_parse_ex(reader, text->bytes, (int)text->length));
    PROMISE(json_tokener_get_error(reader) == json_tokener_success);
    json_tokener_free(reader);
}

static void walk(matcher *follower, uint32_t end_token, size_t seed)
{
    unsigned short random[3] = {(unsigned short)seed};
    text_buffer text = {0};
    tenon_error error;
    for (int i = 0; i < MAX_WALK; i++) {
        const uint32_t token =
            first_allowed(matcher_mask(follower), end_token + 1, (uint32_t)nrand48(random));
        if (token == TOKEN_NONE)
            PROMISE(matcher_check(follower, &error) != TENON_OK);
        else if (token == end_token)
            check_document(&text);
        if (token >= end_token)
            break;
        text_span piece;
        piece.bytes = tokenizer_token_bytes(fuzz_shared_tokenizer(), token, &piece.length);
        PROMISE(buffer_append(&text, piece, &error) == TENON_OK);
        matcher_accept(follower, token);
    }
    free(text.bytes);
}

bool fuzz_schema(fuzz_input input)
{
    const fuzz_input schema = fuzz_part(input, "schema");
    grammar compiled;
    tenon_error error = {""};
    if (!schema.bytes ||
        !fuzz_succeeded(
            schema_compile((text_span){(const char *)schema.bytes, schema.size}, &compiled, &error),
            &error))
        return false;

    const int32_t end_token = (int32_t)tokenizer_size(fuzz_shared_tokenizer());
    const matcher_args args = {&compiled, shared_index(), &end_token, 1};
    matcher *follower = NULL;
    if (fuzz_succeeded(matcher_create(&args, &follower, &error), &error))
        walk(follower, (uint32_t)end_token, input.size);
    matcher_destroy(follower);
    grammar_free(&compiled);
    return true;
}
