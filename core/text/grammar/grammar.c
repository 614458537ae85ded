#include "text/grammar/grammar.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PASSES = 256, /* each settles at least one more level of calls */
};

void grammar_free(grammar *self)
{
    free(self->nodes);
    *self = (grammar){0};
}

grammar_place grammar_fail(grammar_builder *self, const char *format, ...)
{
    if (self->status != TENON_OK)
        return PLACE_NOWHERE;
    self->status = TENON_ERROR_INVALID;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(self->error->message, sizeof self->error->message, format, arguments);
    va_end(arguments);
    return PLACE_NOWHERE;
}

static grammar_place add(grammar_builder *self, grammar_node node)
{
    grammar *built = self->grammar;
    if (self->status != TENON_OK || built->count == GRAMMAR_MAX_NODES)
        return grammar_fail(self, "it needs more than %d states: shorten it, or lower its bounds",
                            GRAMMAR_MAX_NODES);
    grammar_node *nodes = array_grow(built->nodes, &built->capacity, built->count + 1, sizeof node);
    if (!nodes) {
        self->status = FAIL_NO_MEMORY(self->error, "a grammar");
        return PLACE_NOWHERE;
    }
    built->nodes = nodes;
    nodes[built->count] = node;
    return (grammar_place)built->count++;
}

grammar_builder grammar_begin(grammar *self, tenon_error *error)
{
    *self = (grammar){0};
    grammar_builder builder = {.grammar = self, .error = error};
    add(&builder, (grammar_node){.kind = GRAMMAR_EITHER});
    add(&builder, (grammar_node){.kind = GRAMMAR_RETURN, .can_finish = true});
    return builder;
}

static bool settle_once(grammar *self)
{
    bool changed = false;
    for (size_t i = 0; i < self->count; i++) {
        grammar_node *node = &self->nodes[i];
        const bool next = self->nodes[node->next].can_finish;
        const bool other = self->nodes[node->other].can_finish;
        if (!node->can_finish && (node->kind == GRAMMAR_CALL ? next && other : next || other))
            changed = node->can_finish = true;
    }
    return changed;
}

/* Matching keeps out of what cannot finish, so that no allowed byte leads to a dead end. */
tenon_status grammar_finish(grammar_builder *self, grammar_place start)
{
    self->grammar->start = start;
    for (size_t pass = 0; self->status == TENON_OK && settle_once(self->grammar); pass++)
        if (pass == MAX_PASSES)
            grammar_fail(self, "its references nest too deeply: flatten it");
    if (self->status == TENON_OK && !self->grammar->nodes[start].can_finish)
        grammar_fail(self, "no document satisfies it: check its bounds and required properties");
    return self->status;
}

grammar_place grammar_range(grammar_builder *self, uint8_t low, uint8_t high, grammar_place next)
{
    return add(self, (grammar_node){.kind = GRAMMAR_BYTE, .low = low, .high = high, .next = next});
}

grammar_place grammar_any_of(grammar_builder *self, const char *bytes, grammar_place next)
{
    grammar_place any = PLACE_NOWHERE;
    for (; *bytes; bytes++)
        any =
            grammar_either(self, any, grammar_range(self, (uint8_t)*bytes, (uint8_t)*bytes, next));
    return any;
}

grammar_place grammar_text(grammar_builder *self, const char *text, grammar_place next)
{
    for (size_t i = strlen(text); i > 0 && self->status == TENON_OK; i--)
        next = grammar_range(self, (uint8_t)text[i - 1], (uint8_t)text[i - 1], next);
    return next;
}

grammar_place grammar_either(grammar_builder *self, grammar_place one, grammar_place other)
{
    if (one == PLACE_NOWHERE || other == PLACE_NOWHERE)
        return one == PLACE_NOWHERE ? other : one;
    return grammar_link(self, grammar_fork(self, one), other);
}

grammar_place grammar_call(grammar_builder *self, grammar_place rule, grammar_place next)
{
    return add(self, (grammar_node){.kind = GRAMMAR_CALL, .next = next, .other = rule});
}

grammar_place grammar_fork(grammar_builder *self, grammar_place next)
{
    return add(self, (grammar_node){.kind = GRAMMAR_EITHER, .next = next});
}

grammar_place grammar_link(grammar_builder *self, grammar_place fork, grammar_place other)
{
    if (self->status == TENON_OK)
        self->grammar->nodes[fork].other = other;
    return fork;
}
