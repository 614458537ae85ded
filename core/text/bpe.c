#include "text/bpe.h"

#include "base/random.h"
#include "text/token_list.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* A node of the word's linked list. One that was merged into its left neighbour has TOKEN_NONE. */
typedef struct bpe_symbol {
    uint32_t id;
    int32_t previous, next; /* negative at the ends */
} bpe_symbol;

/* The slot of this pair, or the free one where it belongs. */
static bpe_merge *merge_slot(const bpe_model *self, uint32_t left, uint32_t right)
{
    for (size_t probe = (size_t)random_at((uint64_t)left << 32 | right, 0);; probe++) {
        bpe_merge *slot = &self->merges[probe & self->merge_mask];
        if (slot->left == TOKEN_NONE || (slot->left == left && slot->right == right))
            return slot;
    }
}

tenon_status bpe_reserve_merges(bpe_model *self, size_t most, tenon_error *error)
{
    const size_t slot_count = slots_for(most);
    self->merge_mask = slot_count - 1;
    self->merges = malloc(slot_count * sizeof *self->merges);
    if (!self->merges)
        return FAIL_NO_MEMORY(error, "the tokenizer's merges");
    memset(self->merges, 0xFF, slot_count * sizeof *self->merges);
    return TENON_OK;
}

bool bpe_add_merge(bpe_model *self, text_span joined, size_t cut, uint32_t rank)
{
    const bpe_merge merge = {
        .left = vocabulary_find(&self->vocabulary, span_slice(joined, 0, cut)),
        .right = vocabulary_find(&self->vocabulary, span_slice(joined, cut, joined.length)),
        .rank = rank,
        .merged = vocabulary_find(&self->vocabulary, joined),
    };
    if (merge.left == TOKEN_NONE || merge.right == TOKEN_NONE || merge.merged == TOKEN_NONE)
        return false;
    *merge_slot(self, merge.left, merge.right) = merge;
    return true;
}

void bpe_finish(bpe_model *self, bool byte_fallback)
{
    char spelling[sizeof "<0xFF>"];
    for (int32_t code = 0; code < BYTE_LEVEL_CODE_END; code++) {
        const size_t length = (size_t)utf8proc_encode_char(code, (uint8_t *)spelling);
        self->character_ids[code] =
            vocabulary_find(&self->vocabulary, (text_span){spelling, length});
    }
    for (unsigned byte = 0; byte < ARRAY_LENGTH(self->byte_ids); byte++) {
        snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        self->byte_ids[byte] =
            byte_fallback ? vocabulary_find(&self->vocabulary, span_of(spelling)) : TOKEN_NONE;
    }
}

void bpe_free(bpe_model *self)
{
    vocabulary_free(&self->vocabulary);
    free(self->merges);
}

void bpe_scratch_free(bpe_scratch *scratch)
{
    free(scratch->symbols);
    merge_queue_free(&scratch->queue);
}

/* The merge of a symbol with its successor, or NULL. */
static const bpe_merge *merge_at(const bpe_model *self, const bpe_symbol *symbols, int32_t position)
{
    if (position < 0 || symbols[position].id == TOKEN_NONE || symbols[position].next < 0)
        return NULL;
    const bpe_merge *slot =
        merge_slot(self, symbols[position].id, symbols[symbols[position].next].id);
    return slot->left == TOKEN_NONE ? NULL : slot;
}

static void queue_merge(const bpe_model *self, bpe_scratch *scratch, int32_t position)
{
    const bpe_merge *merge = merge_at(self, scratch->symbols, position);
    if (merge)
        merge_queue_push(&scratch->queue, (merge_candidate){merge->rank, position, merge->merged});
}

static void merge_symbols(const bpe_model *self, bpe_scratch *scratch, int32_t count)
{
    bpe_symbol *symbols = scratch->symbols;
    for (int32_t i = 0; i < count; i++) {
        symbols[i].previous = i - 1;
        symbols[i].next = i + 1 < count ? i + 1 : -1;
    }
    for (int32_t i = 0; i < count; i++)
        queue_merge(self, scratch, i);

    for (merge_candidate best; merge_queue_pop(&scratch->queue, &best);) {
        const bpe_merge *merge = merge_at(self, symbols, best.position);
        if (!merge || merge->merged != best.merged)
            continue; /* a neighbour has merged since */
        bpe_symbol *left = &symbols[best.position], *right = &symbols[left->next];
        left->id = best.merged;
        left->next = right->next;
        right->id = TOKEN_NONE;
        if (left->next >= 0)
            symbols[left->next].previous = best.position;
        queue_merge(self, scratch, left->previous);
        queue_merge(self, scratch, best.position);
    }
}

static bool has_byte_tokens(const bpe_model *self, text_span bytes)
{
    for (size_t i = 0; i < bytes.length; i++)
        if (self->byte_ids[(uint8_t)bytes.bytes[i]] == TOKEN_NONE)
            return false;
    return true;
}

/* Writes at most one symbol for each byte, and returns how many. A character with no token, no
 * bytes and no unknown token to stand for it is left out, as it was when the model was trained. */
static int32_t split_into_symbols(const bpe_model *self, text_span word, bpe_symbol *symbols)
{
    int32_t count = 0;
    bool after_unknown = false;
    for (size_t at = 0; at < word.length;) {
        const character next = character_first(span_slice(word, at, word.length));
        const text_span bytes = span_slice(word, at, at + next.length);
        const uint32_t id = (uint32_t)next.code < BYTE_LEVEL_CODE_END
                                ? self->character_ids[next.code]
                                : vocabulary_find(&self->vocabulary, bytes);
        const bool is_unknown = id == TOKEN_NONE && !has_byte_tokens(self, bytes);
        if (id != TOKEN_NONE)
            symbols[count++].id = id;
        else if (!is_unknown)
            for (size_t i = 0; i < bytes.length; i++)
                symbols[count++].id = self->byte_ids[(uint8_t)bytes.bytes[i]];
        else if (self->unknown_id != TOKEN_NONE && !(after_unknown && self->fuse_unknown))
            symbols[count++].id = self->unknown_id;
        after_unknown = is_unknown;
        at += next.length;
    }
    return count;
}

static tenon_status reserve_symbols(bpe_scratch *scratch, size_t length, tenon_error *error)
{
    if (length > INT32_MAX)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the text is over 2 GiB: send it in parts");
    bpe_symbol *symbols =
        array_grow(scratch->symbols, &scratch->symbol_capacity, length, sizeof *symbols);
    if (!symbols)
        return FAIL_NO_MEMORY(error, "tokenizing");
    scratch->symbols = symbols;
    return TENON_OK;
}

tenon_status bpe_encode(const bpe_model *self, text_span word, bpe_scratch *scratch,
                        token_list *tokens, tenon_error *error)
{
    const uint32_t whole =
        self->ignore_merges ? vocabulary_find(&self->vocabulary, word) : TOKEN_NONE;
    if (whole != TOKEN_NONE)
        return token_list_append(tokens, &whole, 1, error);

    TENON_TRY(reserve_symbols(scratch, word.length, error));
    const int32_t count = split_into_symbols(self, word, scratch->symbols);
    /* Each of fewer than `count` merges takes one candidate and queues at most two. */
    TENON_TRY(merge_queue_reset(&scratch->queue, 2 * (uint32_t)count, error));
    merge_symbols(self, scratch, count);
    for (int32_t at = count ? 0 : -1; at >= 0; at = scratch->symbols[at].next)
        TENON_TRY(token_list_append(tokens, &scratch->symbols[at].id, 1, error));
    return TENON_OK;
}
