#include "arena.h"

#include "region.h"

enum {
    CHUNK_BYTES = 64 << 20,
};

struct arena_chunk {
    region memory;
    size_t used_bytes, piece_count;
};

static arena_chunk *create_chunk(size_t bytes)
{
    arena_chunk *chunk = calloc(1, sizeof *chunk);
    if (!chunk || !region_map(&chunk->memory, bytes)) {
        free(chunk);
        return NULL;
    }
    region_prefer_huge_pages(&chunk->memory);
    return chunk;
}

bool arena_allocate(arena *from, size_t bytes, arena_piece *piece)
{
    arena_chunk *chunk = from->current;
    if (bytes > CHUNK_BYTES / 4)
        chunk = create_chunk(bytes);
    else if (!chunk || chunk->used_bytes + bytes > CHUNK_BYTES)
        chunk = from->current = create_chunk(CHUNK_BYTES);
    if (!chunk)
        return false;
    *piece = (arena_piece){chunk->memory.base + chunk->used_bytes, chunk};
    chunk->used_bytes += round_up(bytes, CACHE_LINE_BYTES);
    chunk->piece_count++;
    return true;
}

void arena_free(arena *from, arena_piece piece)
{
    if (!piece.chunk || --piece.chunk->piece_count > 0)
        return;
    if (from->current == piece.chunk)
        from->current = NULL;
    region_unmap(&piece.chunk->memory);
    free(piece.chunk);
}
