#include "text/grammar/token_index.h"

#include "text/grammar/grammar.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct spelled_token {
    text_span bytes;
    uint32_t id;
} spelled_token;

static int compare_spellings(const void *left, const void *right)
{
    const text_span a = ((const spelled_token *)left)->bytes;
    const text_span b = ((const spelled_token *)right)->bytes;
    const int order = memcmp(a.bytes, b.bytes, MIN(a.length, b.length));
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static bool is_plain(text_span bytes)
{
    for (size_t count = 0; bytes.length; count++) {
        const character next = character_first(bytes);
        if (count == GRAMMAR_OPEN_RUN || next.code < ' ' || next.code == '"' || next.code == '\\')
            return false;
        bytes = span_slice(bytes, next.length, bytes.length);
    }
    return true;
}

/* Tokens come in order. One that is spelled like the one before gets its own last node. */
static tenon_status tree_append(token_tree *tree, text_span before, spelled_token token,
                                tenon_error *error)
{
    size_t depth = 0;
    while (depth < MIN(before.length, token.bytes.length - 1) &&
           before.bytes[depth] == token.bytes.bytes[depth])
        depth++;
    token_node *nodes =
        array_grow(tree->nodes, &tree->capacity, tree->count + token.bytes.length, sizeof *nodes);
    if (!nodes)
        return FAIL_NO_MEMORY(error, "the index of tokens");
    tree->nodes = nodes;
    for (; depth < token.bytes.length; depth++)
        nodes[tree->count++] = (token_node){
            .token = depth + 1 == token.bytes.length ? token.id : TOKEN_NONE,
            .depth = (uint16_t)depth,
            .byte = (uint8_t)token.bytes.bytes[depth],
        };
    return TENON_OK;
}

static void tree_link(token_tree *tree)
{
    for (size_t i = tree->count; i-- > 0;) {
        uint32_t after = (uint32_t)i + 1;
        while (after < tree->count && tree->nodes[after].depth > tree->nodes[i].depth)
            after = tree->nodes[after].after;
        tree->nodes[i].after = after;
    }
}

static tenon_status build_trees(token_index *self, const spelled_token *sorted, size_t count,
                                tenon_error *error)
{
    text_span last_plain = {0}, last_other = {0};
    for (size_t i = 0; i < count; i++) {
        const bool plain = is_plain(sorted[i].bytes);
        text_span *last = plain ? &last_plain : &last_other;
        TENON_TRY(tree_append(plain ? &self->plain : &self->others, *last, sorted[i], error));
        *last = sorted[i].bytes;
        self->plain_mask[sorted[i].id / 32] |= (uint32_t)plain << sorted[i].id % 32;
    }
    tree_link(&self->plain);
    tree_link(&self->others);
    return TENON_OK;
}

tenon_status token_index_build(token_index *self, const tokenizer *source, uint32_t vocab_size,
                               tenon_error *error)
{
    *self = (token_index){.tokenizer = source, .mask_words = howmany(vocab_size, 32)};
    self->plain_mask = calloc(self->mask_words, sizeof(uint32_t));
    spelled_token *tokens = calloc(vocab_size, sizeof *tokens);
    if (!self->plain_mask || !tokens) {
        free(tokens);
        return FAIL_NO_MEMORY(error, "the index of tokens");
    }
    size_t count = 0;
    for (uint32_t id = 0; id < vocab_size; id++) {
        text_span bytes;
        bytes.bytes = tokenizer_token_bytes(source, id, &bytes.length);
        if (bytes.length && bytes.length <= TOKEN_INDEX_MAX_BYTES &&
            !tokenizer_is_special(source, id))
            tokens[count++] = (spelled_token){bytes, id};
    }
    qsort(tokens, count, sizeof *tokens, compare_spellings);
    const tenon_status status = build_trees(self, tokens, count, error);
    free(tokens);
    return status;
}

void token_index_free(token_index *self)
{
    free(self->plain_mask);
    free(self->plain.nodes);
    free(self->others.nodes);
    *self = (token_index){0};
}
