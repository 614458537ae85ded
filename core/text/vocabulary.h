/* Spellings by id, and ids by spelling. */
#ifndef TENON_TEXT_VOCABULARY_H
#define TENON_TEXT_VOCABULARY_H

#include "text/buffer.h"
#include "text/tokenizer.h"

typedef struct vocabulary_entry {
    uint32_t offset, length; /* in `spellings`; the length of an unused id is zero */
} vocabulary_entry;

/* Starts as {0}. */
typedef struct vocabulary {
    text_buffer spellings;
    vocabulary_entry *entries; /* [size] */
    size_t capacity;
    uint32_t size;     /* one more than the largest id */
    uint32_t *slots;   /* open addressing: an id, or TOKEN_NONE */
    size_t slot_count; /* a power of two, at least twice `size` */
} vocabulary;

void vocabulary_free(vocabulary *self);

/* Refuses an id that has another spelling. */
tenon_status vocabulary_add(vocabulary *self, text_span spelling, uint32_t id, tenon_error *error);
/* Finds a spelling, which must not be empty, or adds it with the next id. */
tenon_status vocabulary_intern(vocabulary *self, text_span spelling, uint32_t *id,
                               tenon_error *error);

uint32_t vocabulary_find(const vocabulary *self, text_span spelling); /* or TOKEN_NONE */
text_span vocabulary_spelling(const vocabulary *self, uint32_t id);   /* or an empty span */

#endif
