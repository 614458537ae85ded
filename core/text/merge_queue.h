/* The merges that a word may still make: the lowest rank first, and of equal ranks the leftmost.
 *
 * Merges of one rank mostly arrive from left to right, so they are chained into runs, and only each
 * run's first is in the heap. A word of one repeated character has few runs, however long it is. */
#ifndef TENON_TEXT_MERGE_QUEUE_H
#define TENON_TEXT_MERGE_QUEUE_H

#include "base/error.h"

/* A merge of the symbol at `position` with its successor, possible at the time it was queued. */
typedef struct merge_candidate {
    uint32_t rank;
    int32_t position;
    uint32_t merged;
} merge_candidate;

/* Starts as {0}. */
typedef struct merge_queue {
    struct queued_merge *entries;
    uint32_t *heap;      /* indices into `entries`, as are these two */
    uint32_t tails[256]; /* by rank, modulo its length: where a run may end */
    uint32_t first_free; /* 0 is no entry's index */
    uint32_t used_count; /* the highest index so far */
    size_t heap_count, capacity;
} merge_queue;

/* Empties it, and makes room for `most` candidates at a time. */
tenon_status merge_queue_reset(merge_queue *self, uint32_t most, tenon_error *error);
void merge_queue_free(merge_queue *self);

void merge_queue_push(merge_queue *self, merge_candidate candidate);
/* False if it is empty. */
bool merge_queue_pop(merge_queue *self, merge_candidate *first);

#endif
