#include "text/added_tokens.h"

#include "text/json_text.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <sys/param.h>

typedef struct trie_node {
    uint32_t first_child, next_sibling;
    uint32_t id; /* of the token that ends here, or TOKEN_NONE */
    char byte;
} trie_node;

static tenon_status trie_insert(token_trie *trie, text_span spelling, uint32_t id,
                                tenon_error *error)
{
    trie_node *nodes =
        array_grow(trie->nodes, &trie->capacity, 1 + trie->count + spelling.length, sizeof *nodes);
    if (!nodes)
        return FAIL_NO_MEMORY(error, "added tokens");
    trie->nodes = nodes;

    uint32_t node = 0;
    for (size_t i = 0; i < spelling.length; i++) {
        const char byte = spelling.bytes[i];
        uint32_t *link = i ? &nodes[node].first_child : &trie->roots[(uint8_t)byte];
        while (*link && nodes[*link].byte != byte)
            link = &nodes[*link].next_sibling;
        if (!*link) {
            *link = (uint32_t)++trie->count;
            nodes[*link] = (trie_node){.id = TOKEN_NONE, .byte = byte};
        }
        node = *link;
    }
    nodes[node].id = id;
    return TENON_OK;
}

/* The longest token that begins at `start`, or TOKEN_NONE. */
static uint32_t trie_match(const token_trie *trie, text_span text, size_t start, size_t *end)
{
    uint32_t longest = TOKEN_NONE;
    uint32_t node = trie->roots[(uint8_t)text.bytes[start]];
    for (size_t at = start; node && at < text.length;) {
        const trie_node *here = &trie->nodes[node];
        if (here->byte != text.bytes[at]) {
            node = here->next_sibling;
            continue;
        }
        at++;
        if (here->id != TOKEN_NONE) {
            longest = here->id;
            *end = at;
        }
        node = here->first_child;
    }
    return longest;
}

tenon_status added_tokens_add(added_tokens *self, text_span spelling, added_token token,
                              tenon_error *error)
{
    if (unicode_valid_length(spelling) != spelling.length)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the token %u is not UTF-8", token.id);
    TENON_TRY(vocabulary_add(&self->vocabulary, spelling, token.id, error));
    added_token *by_id = array_grow(self->by_id, &self->capacity, token.id + 1, sizeof token);
    if (!by_id)
        return FAIL_NO_MEMORY(error, "added tokens");
    self->by_id = by_id;
    by_id[token.id] = token;
    return TENON_OK;
}

tenon_status added_tokens_read(added_tokens *self, const json_object *entry, uint32_t id,
                               tenon_error *error)
{
    text_span spelling;
    added_token token = {.id = id};
    TENON_TRY(json_require_text(entry, "content", &spelling, error));
    TENON_TRY(json_read_bool(entry, "special", &token.special, error));
    token.normalized = !token.special;
    TENON_TRY(json_read_bool(entry, "normalized", &token.normalized, error));
    TENON_TRY(json_read_bool(entry, "single_word", &token.single_word, error));
    TENON_TRY(json_read_bool(entry, "lstrip", &token.strip_left, error));
    TENON_TRY(json_read_bool(entry, "rstrip", &token.strip_right, error));
    return added_tokens_add(self, spelling, token, error);
}

static tenon_status build_tries(added_tokens *self, const text_normalizer *normalizer,
                                text_buffer buffers[2], tenon_error *error)
{
    for (uint32_t id = 0; id < self->vocabulary.size; id++) {
        text_span spelling = vocabulary_spelling(&self->vocabulary, id);
        const bool normalized = self->by_id[id].normalized;
        self->normalizes_special |= normalized && self->by_id[id].special;
        if (normalized)
            TENON_TRY(normalizer_apply(normalizer, &spelling, buffers, error));
        TENON_TRY(vocabulary_add(&self->sought, spelling, id, error));
        if (spelling.length)
            TENON_TRY(
                trie_insert(normalized ? &self->normalized : &self->raw, spelling, id, error));
    }
    return TENON_OK;
}

tenon_status added_tokens_finish(added_tokens *self, const text_normalizer *normalizer,
                                 tenon_error *error)
{
    text_buffer buffers[2] = {0};
    const tenon_status status = build_tries(self, normalizer, buffers, error);
    free(buffers[0].bytes);
    free(buffers[1].bytes);
    return status;
}

void added_tokens_free(added_tokens *self)
{
    vocabulary_free(&self->vocabulary);
    vocabulary_free(&self->sought);
    free(self->by_id);
    free(self->raw.nodes);
    free(self->normalized.nodes);
}

bool added_tokens_is_special(const added_tokens *self, uint32_t id)
{
    return id < self->vocabulary.size && self->by_id[id].special;
}

static bool touches_word(text_span text, size_t start, size_t end)
{
    return (start > 0 && character_is_word(character_last(span_slice(text, 0, start)).code)) ||
           (end < text.length &&
            character_is_word(character_first(span_slice(text, end, text.length)).code));
}

static text_span without_trailing_space(text_span text)
{
    while (text.length && character_is_space(character_last(text).code))
        text.length -= character_last(text).length;
    return text;
}

static size_t skip_space(text_span text, size_t at)
{
    while (at < text.length) {
        const character next = character_first(span_slice(text, at, text.length));
        if (!character_is_space(next.code))
            break;
        at += next.length;
    }
    return at;
}

/* The longest token at `start`. If that is special and reaches into quoted text, a shorter one may
 * still end before it. */
static uint32_t match_at(added_scan *scan, size_t start)
{
    const uint32_t id = trie_match(scan->trie, scan->text, start, &scan->cursor);
    if (!scan->quoted || !added_tokens_is_special(scan->tokens, id))
        return id;
    size_t end = start;
    while (end < scan->cursor && !scan->quoted[end])
        end++;
    if (end == scan->cursor)
        return id;
    scan->cursor = start + 1;
    return trie_match(scan->trie, span_slice(scan->text, 0, end), start, &scan->cursor);
}

uint32_t added_scan_next(added_scan *scan, text_span *before)
{
    const text_span text = scan->text;
    while (scan->cursor < text.length) {
        const size_t start = scan->cursor++;
        const uint32_t id = match_at(scan, start);
        if (id == TOKEN_NONE)
            continue;
        const added_token *token = &scan->tokens->by_id[id];
        if ((token->special && scan->special_as_text) ||
            (token->single_word && touches_word(text, start, scan->cursor)))
            continue;

        /* A token of white space may lie within what the one before it swallowed. */
        *before = span_slice(text, scan->taken, MAX(start, scan->taken));
        if (token->strip_left)
            *before = without_trailing_space(*before);
        scan->taken =
            token->strip_right ? skip_space(text, MAX(scan->cursor, scan->taken)) : scan->cursor;
        return id;
    }
    *before = span_slice(text, scan->taken, text.length);
    return TOKEN_NONE;
}
