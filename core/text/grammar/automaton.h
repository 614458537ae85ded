/* A grammar as a deterministic automaton, whose states are worked out when they are first met. */
#ifndef TENON_GRAMMAR_AUTOMATON_H
#define TENON_GRAMMAR_AUTOMATON_H

#include "text/grammar/grammar.h"
#include "text/vocabulary.h"

typedef uint16_t automaton_state;

enum {
    STATE_UNKNOWN = 0, /* only in `after` */
    STATE_DEAD = 1,    /* no match begins with the text so far */
};

typedef struct state_row {
    automaton_state after[256];
    bool is_match; /* the text so far is one */
    bool is_open;  /* as in grammar_node */
    bool is_final; /* no byte can follow */
} state_row;

typedef struct item_list {
    uint32_t *items;
    size_t count, capacity;
} item_list;

/* An item is a place in the grammar with the calls that led there, and a state is a set of items.
 * After a failure, every new step leads to STATE_DEAD. */
typedef struct automaton {
    const grammar *grammar;
    vocabulary items, sets; /* number them */
    state_row *rows;        /* by state */
    size_t row_capacity;

    item_list pending, reached; /* scratch */
    item_list visits;           /* by item: the last `visit` that reached it */
    uint32_t visit;
    size_t work; /* items looked at since the last trim */

    tenon_status status;
    tenon_error error;
} automaton;

/* Returns the state before any byte. The grammar must outlive the automaton. */
automaton_state automaton_start(automaton *self, const grammar *source);
void automaton_free(automaton *self);

automaton_state automaton_work_out(automaton *self, automaton_state state, uint8_t byte);

static inline automaton_state automaton_step(automaton *self, automaton_state state, uint8_t byte)
{
    const automaton_state known = self->rows[state].after[byte];
    return known != STATE_UNKNOWN ? known : automaton_work_out(self, state, byte);
}

/* Renews the budget of work and, once there are many states, forgets all but this one. Returns its
 * new number. */
automaton_state automaton_trim(automaton *self, automaton_state state);

#endif
