#include "text/grammar/automaton.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NO_CALLER UINT32_MAX

enum {
    KEPT_STATES = 512, /* about 256 KiB */
    KEPT_SET_BYTES = 1 << 20,
    MAX_STATES = 1 << 15,
    MAX_SET_BYTES = 8 << 20,
    MAX_ITEMS = 1 << 19,
    MAX_WORK = 1 << 23,
};

typedef struct item {
    grammar_place place;
    uint32_t caller; /* the item at which to go on when the rule ends; always an older one */
} item;

static bool is_sound(const automaton *self)
{
    return self->status == TENON_OK;
}

static item item_in(const vocabulary *items, uint32_t id)
{
    item found;
    memcpy(&found, vocabulary_spelling(items, id).bytes, sizeof found);
    return found;
}

/* Lasts until the next set is added. */
static item_list items_of(const vocabulary *sets, automaton_state state)
{
    const text_span bytes = vocabulary_spelling(sets, state);
    return (item_list){.items = (uint32_t *)bytes.bytes, .count = bytes.length / sizeof(uint32_t)};
}

static void push(automaton *self, item_list *list, uint32_t value)
{
    uint32_t *items = array_grow(list->items, &list->capacity, list->count + 1, sizeof value);
    if (!items) {
        self->status = FAIL_NO_MEMORY(&self->error, "a schema's states");
        return;
    }
    list->items = items;
    items[list->count++] = value;
}

static bool has_room(automaton *self)
{
    if (is_sound(self) && (self->items.size >= MAX_ITEMS || self->sets.size >= MAX_STATES ||
                           self->sets.spellings.length >= MAX_SET_BYTES || self->work >= MAX_WORK))
        self->status = TENON_FAIL(&self->error, TENON_ERROR_INVALID,
                                  "the text so far fits the JSON schema in too many ways: let the "
                                  "alternatives of \"anyOf\" differ in their first property");
    return is_sound(self);
}

static uint32_t number_item(automaton *self, item wanted)
{
    uint32_t id = NO_CALLER;
    self->work++;
    if (has_room(self))
        self->status = vocabulary_intern(&self->items, (text_span){(char *)&wanted, sizeof wanted},
                                         &id, &self->error);
    if (is_sound(self) && id == self->visits.count)
        push(self, &self->visits, 0);
    return id;
}

static void reach(automaton *self, item target)
{
    if (!self->grammar->nodes[target.place].can_finish)
        return;
    const uint32_t id = number_item(self, target);
    if (is_sound(self) && self->visits.items[id] != self->visit) {
        self->visits.items[id] = self->visit;
        push(self, &self->pending, id);
    }
}

/* Follows the pending items to all that wait for a byte, or that end the text. */
static void follow_pending(automaton *self, state_row *row)
{
    self->reached.count = 0;
    while (self->pending.count && is_sound(self)) {
        const uint32_t id = self->pending.items[--self->pending.count];
        const item here = item_in(&self->items, id);
        const grammar_node *node = &self->grammar->nodes[here.place];
        const item next = {node->next, here.caller};
        row->is_open |= node->is_open;
        if (node->kind == GRAMMAR_EITHER) {
            reach(self, next);
            reach(self, (item){node->other, here.caller});
        } else if (node->kind == GRAMMAR_CALL) {
            reach(self, (item){node->other, number_item(self, next)});
        } else if (node->kind == GRAMMAR_RETURN && here.caller != NO_CALLER) {
            reach(self, item_in(&self->items, here.caller));
        } else {
            row->is_match |= node->kind == GRAMMAR_RETURN;
            push(self, &self->reached, id);
        }
    }
    row->is_final = row->is_match && self->reached.count == 1;
    self->visit++;
}

static int compare_ids(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void add_row(automaton *self, uint32_t state, const state_row *row)
{
    state_row *rows = array_grow(self->rows, &self->row_capacity, state + 1, sizeof *row);
    if (!rows) {
        self->status = FAIL_NO_MEMORY(&self->error, "a schema's states");
        return;
    }
    self->rows = rows;
    rows[state] = *row;
}

static automaton_state state_of_pending(automaton *self)
{
    if (self->pending.count == 0)
        return STATE_DEAD;
    state_row row = {0};
    follow_pending(self, &row);
    if (!has_room(self))
        return STATE_DEAD;
    qsort(self->reached.items, self->reached.count, sizeof(uint32_t), compare_ids);
    const text_span set = {(char *)self->reached.items, self->reached.count * sizeof(uint32_t)};

    uint32_t state = vocabulary_find(&self->sets, set);
    if (state == TOKEN_NONE) {
        state = MAX(self->sets.size, STATE_DEAD + 1);
        self->status = vocabulary_add(&self->sets, set, state, &self->error);
        add_row(self, state, &row);
    }
    return is_sound(self) ? (automaton_state)state : STATE_DEAD;
}

automaton_state automaton_start(automaton *self, const grammar *source)
{
    *self = (automaton){.grammar = source, .visit = 1};
    reach(self, (item){source->start, NO_CALLER});
    return state_of_pending(self);
}

void automaton_free(automaton *self)
{
    vocabulary_free(&self->items);
    vocabulary_free(&self->sets);
    free(self->rows);
    free(self->pending.items);
    free(self->reached.items);
    free(self->visits.items);
}

/* Also settles the bytes around it that every item treats alike. */
automaton_state automaton_work_out(automaton *self, automaton_state state, uint8_t byte)
{
    int low = 0, high = UINT8_MAX;
    const item_list set = items_of(&self->sets, state);
    self->work += set.count;
    for (size_t i = 0; i < set.count && has_room(self); i++) {
        const item here = item_in(&self->items, set.items[i]);
        const grammar_node *node = &self->grammar->nodes[here.place];
        if (node->kind != GRAMMAR_BYTE)
            continue;
        if (byte < node->low) {
            high = MIN(high, node->low - 1);
        } else if (byte > node->high) {
            low = MAX(low, node->high + 1);
        } else {
            low = MAX(low, node->low);
            high = MIN(high, node->high);
            reach(self, (item){node->next, here.caller});
        }
    }
    const automaton_state next = state_of_pending(self);
    for (int alike = low; alike <= high; alike++)
        self->rows[state].after[alike] = next;
    return next;
}

/* Numbers the set's items and their callers anew, and makes the set pending. */
static void carry_over(automaton *self, const vocabulary *old_items, item_list set)
{
    uint32_t *new_ids = calloc(old_items->size, sizeof *new_ids); /* first, whether it is needed */
    if (!new_ids) {
        self->status = FAIL_NO_MEMORY(&self->error, "a schema's states");
        return;
    }
    for (size_t i = 0; i < set.count; i++)
        for (uint32_t id = set.items[i]; id != NO_CALLER && !new_ids[id];
             id = item_in(old_items, id).caller)
            new_ids[id] = true;
    for (uint32_t id = 0; id < old_items->size; id++) {
        item moved = item_in(old_items, id);
        if (new_ids[id] && moved.caller != NO_CALLER)
            moved.caller = new_ids[moved.caller];
        if (new_ids[id])
            new_ids[id] = number_item(self, moved);
    }
    for (size_t i = 0; i < set.count; i++)
        push(self, &self->pending, new_ids[set.items[i]]);
    free(new_ids);
}

automaton_state automaton_trim(automaton *self, automaton_state state)
{
    self->work = 0;
    if (state == STATE_DEAD ||
        (self->sets.size < KEPT_STATES && self->sets.spellings.length < KEPT_SET_BYTES))
        return state;
    automaton old = *self;
    *self =
        (automaton){.grammar = old.grammar, .visit = 1, .status = old.status, .error = old.error};
    carry_over(self, &old.items, items_of(&old.sets, state));
    const automaton_state kept = state_of_pending(self);
    if (kept != STATE_DEAD)
        self->rows[kept].is_open = old.rows[state].is_open;
    automaton_free(&old);
    return kept;
}
