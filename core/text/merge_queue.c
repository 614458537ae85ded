#include "text/merge_queue.h"

#include <stdlib.h>

enum {
    NO_ENTRY = 0,
    FREE_POSITION = INT32_MAX, /* beyond every word's, so no run goes on from a free entry */
};

typedef struct queued_merge {
    merge_candidate candidate;
    uint32_t next; /* in its run, or among the free entries */
} queued_merge;

void merge_queue_free(merge_queue *self)
{
    free(self->entries);
    free(self->heap);
    *self = (merge_queue){0};
}

tenon_status merge_queue_reset(merge_queue *self, uint32_t most, tenon_error *error)
{
    self->heap_count = self->first_free = self->used_count = 0;
    if (most < self->capacity)
        return TENON_OK;

    /* Not zeroed, since a long word touches little of it. */
    const size_t capacity = (size_t)most + self->capacity + 64;
    merge_queue_free(self);
    self->entries = malloc(capacity * sizeof *self->entries);
    self->heap = malloc(capacity * sizeof *self->heap);
    if (!self->entries || !self->heap)
        return FAIL_NO_MEMORY(error, "tokenizing");
    self->capacity = capacity;
    return TENON_OK;
}

static bool comes_first(const merge_queue *self, uint32_t one, uint32_t other)
{
    const merge_candidate a = self->entries[one].candidate, b = self->entries[other].candidate;
    return a.rank != b.rank ? a.rank < b.rank : a.position < b.position;
}

static bool can_follow(const merge_queue *self, uint32_t tail, merge_candidate candidate)
{
    if (tail == NO_ENTRY || tail > self->used_count)
        return false;
    const queued_merge *last = &self->entries[tail];
    return last->next == NO_ENTRY && last->candidate.rank == candidate.rank &&
           last->candidate.position <= candidate.position;
}

void merge_queue_push(merge_queue *self, merge_candidate candidate)
{
    uint32_t *tail = &self->tails[candidate.rank % ARRAY_LENGTH(self->tails)];
    const bool follows = can_follow(self, *tail, candidate);
    const uint32_t added = self->first_free ? self->first_free : ++self->used_count;
    if (self->first_free)
        self->first_free = self->entries[added].next;
    self->entries[added] = (queued_merge){candidate, NO_ENTRY};

    if (follows) {
        self->entries[*tail].next = added;
    } else {
        size_t at = self->heap_count++;
        for (; at > 0 && comes_first(self, added, self->heap[(at - 1) / 2]); at = (at - 1) / 2)
            self->heap[at] = self->heap[(at - 1) / 2];
        self->heap[at] = added;
    }
    *tail = added;
}

static void replace_top(merge_queue *self, uint32_t entry)
{
    uint32_t *heap = self->heap;
    size_t at = 0;
    for (size_t child = 1; child < self->heap_count; at = child, child = 2 * at + 1) {
        if (child + 1 < self->heap_count && comes_first(self, heap[child + 1], heap[child]))
            child++;
        if (!comes_first(self, heap[child], entry))
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

bool merge_queue_pop(merge_queue *self, merge_candidate *first)
{
    if (self->heap_count == 0)
        return false;
    const uint32_t top = self->heap[0];
    queued_merge *taken = &self->entries[top];
    *first = taken->candidate;
    replace_top(self, taken->next ? taken->next : self->heap[--self->heap_count]);
    *taken = (queued_merge){.candidate.position = FREE_POSITION, .next = self->first_free};
    self->first_free = top;
    return true;
}
