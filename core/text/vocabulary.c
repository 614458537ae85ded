#include "text/vocabulary.h"

#include <stdlib.h>
#include <string.h>

enum {
    ID_END = 1 << 24, /* far above any model's; keeps a damaged id from costing gigabytes */
};

void vocabulary_free(vocabulary *self)
{
    free(self->spellings.bytes);
    free(self->entries);
    free(self->slots);
}

text_span vocabulary_spelling(const vocabulary *self, uint32_t id)
{
    if (id >= self->size)
        return span_of("");
    return (text_span){self->spellings.bytes + self->entries[id].offset, self->entries[id].length};
}

static bool is_spelled(const vocabulary *self, uint32_t id, text_span spelling)
{
    const text_span own = vocabulary_spelling(self, id);
    return own.length == spelling.length && span_starts_with(own, spelling);
}

/* The slot that holds the spelling, or the free one where it belongs. */
static uint32_t *find_slot(const vocabulary *self, text_span spelling)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); /* FNV-1a */
    for (size_t i = 0; i < spelling.length; i++)
        hash = (hash ^ (uint8_t)spelling.bytes[i]) * UINT64_C(0x100000001B3);
    for (size_t probe = (size_t)(hash ^ hash >> 32);; probe++) {
        uint32_t *slot = &self->slots[probe & (self->slot_count - 1)];
        if (*slot == TOKEN_NONE || is_spelled(self, *slot, spelling))
            return slot;
    }
}

uint32_t vocabulary_find(const vocabulary *self, text_span spelling)
{
    return self->slots ? *find_slot(self, spelling) : TOKEN_NONE;
}

static bool make_room(vocabulary *self, size_t size)
{
    vocabulary_entry *entries = array_grow(self->entries, &self->capacity, size, sizeof *entries);
    if (!entries)
        return false;
    self->entries = entries;
    if (self->slot_count >= 2 * size)
        return true;

    const size_t slot_count = slots_for(size);
    uint32_t *slots = malloc(slot_count * sizeof *slots);
    if (!slots)
        return false;
    free(self->slots);
    self->slots = memset(slots, 0xFF, slot_count * sizeof *slots);
    self->slot_count = slot_count;
    for (uint32_t id = 0; id < self->size; id++)
        if (entries[id].length)
            *find_slot(self, vocabulary_spelling(self, id)) = id;
    return true;
}

tenon_status vocabulary_add(vocabulary *self, text_span spelling, uint32_t id, tenon_error *error)
{
    if (id >= ID_END)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the token \"%.*s\" needs an id below %d",
                          (int)spelling.length, spelling.bytes, ID_END);
    if (vocabulary_spelling(self, id).length && !is_spelled(self, id, spelling))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "two tokens have the id %u", id);

    if (spelling.length == 0)
        return TENON_OK; /* no text can hold it, and it decodes to nothing */
    if (!make_room(self, (size_t)id + 1))
        return FAIL_NO_MEMORY(error, "the vocabulary");
    const uint32_t offset = (uint32_t)self->spellings.length;
    TENON_TRY(buffer_append(&self->spellings, spelling, error));
    self->entries[id] = (vocabulary_entry){offset, (uint32_t)spelling.length};
    self->size = id < self->size ? self->size : id + 1;
    *find_slot(self, spelling) = id;
    return TENON_OK;
}

tenon_status vocabulary_intern(vocabulary *self, text_span spelling, uint32_t *id,
                               tenon_error *error)
{
    *id = vocabulary_find(self, spelling);
    if (*id != TOKEN_NONE)
        return TENON_OK;
    *id = self->size;
    return vocabulary_add(self, spelling, *id, error);
}
