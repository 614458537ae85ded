#include "text/grammar/matcher.h"

#include "text/grammar/automaton.h"

#include <stdlib.h>
#include <string.h>

struct matcher {
    matcher_args args;
    automaton automaton;
    automaton_state state;
    automaton_state masked; /* the state that `mask` is for; STATE_UNKNOWN if none */
    uint32_t mask[];        /* [args.tokens->mask_words] */
};

tenon_status matcher_create(const matcher_args *args, matcher **created, tenon_error *error)
{
    matcher *self = malloc(sizeof *self + args->tokens->mask_words * sizeof(uint32_t));
    if (!self)
        return FAIL_NO_MEMORY(error, "a token mask");
    self->args = *args;
    self->state = automaton_start(&self->automaton, args->grammar);
    self->masked = STATE_UNKNOWN;
    *created = self;
    return TENON_OK;
}

void matcher_destroy(matcher *self)
{
    if (self)
        automaton_free(&self->automaton);
    free(self);
}

static void allow_from(matcher *self, const token_tree *tree)
{
    automaton_state path[TOKEN_INDEX_MAX_BYTES + 1] = {self->state};
    for (size_t i = 0; i < tree->count;) {
        const token_node *node = &tree->nodes[i];
        const automaton_state next =
            automaton_step(&self->automaton, path[node->depth], node->byte);
        if (next == STATE_DEAD) {
            i = node->after;
            continue;
        }
        path[node->depth + 1] = next;
        if (node->token != TOKEN_NONE)
            self->mask[node->token / 32] |= 1U << node->token % 32;
        i++;
    }
}

static void allow_all_that_fit(matcher *self)
{
    const token_index *tokens = self->args.tokens;
    if (self->automaton.rows[self->state].is_open)
        memcpy(self->mask, tokens->plain_mask, tokens->mask_words * sizeof(uint32_t));
    else
        allow_from(self, &tokens->plain);
    allow_from(self, &tokens->others);

    const uint32_t may_end = self->automaton.rows[self->state].is_match;
    for (uint32_t i = 0; i < self->args.end_token_count; i++) {
        const uint32_t token = (uint32_t)self->args.end_tokens[i];
        self->mask[token / 32] &= ~(1U << token % 32);
        self->mask[token / 32] |= may_end << token % 32;
    }
}

const uint32_t *matcher_mask(matcher *self)
{
    /* Most tokens are within a string, and leave the state as it was. */
    const bool is_same = self->state == self->masked;
    self->masked = self->state = automaton_trim(&self->automaton, self->state);
    const size_t bytes = self->args.tokens->mask_words * sizeof(uint32_t);
    if (!is_same)
        memset(self->mask, 0, bytes);
    if (!is_same && self->state != STATE_DEAD)
        allow_all_that_fit(self);
    return self->automaton.status == TENON_OK ? self->mask : memset(self->mask, 0, bytes);
}

void matcher_accept(matcher *self, uint32_t token)
{
    size_t length;
    const char *bytes = tokenizer_token_bytes(self->args.tokens->tokenizer, token, &length);
    for (size_t i = 0; i < length && self->state != STATE_DEAD; i++)
        self->state = automaton_step(&self->automaton, self->state, (uint8_t)bytes[i]);
}

bool matcher_is_done(const matcher *self)
{
    return self->state != STATE_DEAD && self->automaton.rows[self->state].is_final;
}

tenon_status matcher_check(const matcher *self, tenon_error *error)
{
    if (self->automaton.status != TENON_OK)
        *error = self->automaton.error;
    return self->automaton.status;
}
