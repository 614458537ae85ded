/* A language of bytes, as a graph whose rules may call each other. */
#ifndef TENON_GRAMMAR_GRAMMAR_H
#define TENON_GRAMMAR_GRAMMAR_H

#include "text/buffer.h"

typedef uint32_t grammar_place; /* an index into `nodes` */

enum {
    PLACE_NOWHERE = 0, /* matches nothing */
    PLACE_RETURN = 1,  /* ends a rule, or the whole text */
    GRAMMAR_MAX_NODES = 200000,
    GRAMMAR_OPEN_RUN = 16,
};

typedef enum grammar_node_kind {
    GRAMMAR_RETURN,
    GRAMMAR_BYTE,   /* one from low to high, then next */
    GRAMMAR_EITHER, /* other or next */
    GRAMMAR_CALL,   /* the rule that starts at other, then next */
} grammar_node_kind;

typedef struct grammar_node {
    grammar_node_kind kind;
    uint8_t low, high;
    bool can_finish; /* some text leads from here to the rule's end */
    bool is_open;    /* any GRAMMAR_OPEN_RUN characters that JSON need not escape may follow */
    grammar_place next, other;
} grammar_node;

/* Never changes once finished. */
typedef struct grammar {
    grammar_node *nodes;
    size_t count, capacity;
    grammar_place start;
} grammar;

void grammar_free(grammar *self);

/* A grammar is built from the end: each call is given what follows, and returns where it starts.
 * The first failure is kept, and after it every call returns PLACE_NOWHERE. */
typedef struct grammar_builder {
    grammar *grammar;
    tenon_status status;
    tenon_error *error;
} grammar_builder;

grammar_builder grammar_begin(grammar *self, tenon_error *error);
/* Fails if the grammar matches no text at all. */
tenon_status grammar_finish(grammar_builder *self, grammar_place start);
__attribute__((format(printf, 2, 3))) grammar_place grammar_fail(grammar_builder *self,
                                                                 const char *format, ...);

grammar_place grammar_range(grammar_builder *self, uint8_t low, uint8_t high, grammar_place next);
grammar_place grammar_any_of(grammar_builder *self, const char *bytes, grammar_place next);
grammar_place grammar_text(grammar_builder *self, const char *text, grammar_place next);
grammar_place grammar_either(grammar_builder *self, grammar_place one, grammar_place other);
grammar_place grammar_call(grammar_builder *self, grammar_place rule, grammar_place next);

/* For loops and recursion: a choice of `next`, or of what grammar_link gives it later. */
grammar_place grammar_fork(grammar_builder *self, grammar_place next);
/* Returns the fork. */
grammar_place grammar_link(grammar_builder *self, grammar_place fork, grammar_place other);

#endif
