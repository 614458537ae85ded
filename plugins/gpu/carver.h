/* Hands out consecutive parts of a buffer, or with no buffer only adds up their sizes. */
#ifndef TENON_GPU_CARVER_H
#define TENON_GPU_CARVER_H

#include <stddef.h>
#include <stdint.h>

typedef struct carver {
    uint8_t *buffer;
    size_t alignment; /* a power of two */
    size_t used;
} carver;

static inline void *carve(carver *from, size_t count, size_t item_bytes)
{
    void *part = from->buffer ? from->buffer + from->used : NULL;
    from->used += (count * item_bytes + from->alignment - 1) & ~(from->alignment - 1);
    return part;
}

#endif
