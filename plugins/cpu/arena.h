/* Memory for weights. A decode step reads all of them, and huge pages spare it the address
 * translations. Most matrices are smaller than such a page, so they share large chunks. */
#ifndef TENON_CPU_ARENA_H
#define TENON_CPU_ARENA_H

#include "common.h"

typedef struct arena_chunk arena_chunk;

typedef struct arena {
    arena_chunk *current;
} arena;

typedef struct arena_piece {
    uint8_t *bytes; /* zeroed, and aligned to a cache line */
    arena_chunk *chunk;
} arena_piece;

bool arena_allocate(arena *from, size_t bytes, arena_piece *piece);
/* A chunk goes back to the system with its last piece. Accepts a zeroed piece. */
void arena_free(arena *from, arena_piece piece);

#endif
