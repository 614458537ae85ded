/* SplitMix64: seeded, the same on every machine, and able to jump to any index. */
#ifndef TENON_BASE_RANDOM_H
#define TENON_BASE_RANDOM_H

#include <stdint.h>

typedef struct random_stream {
    uint64_t seed, index;
} random_stream;

static inline uint64_t random_at(uint64_t seed, uint64_t index)
{
    uint64_t bits = seed + (index + 1) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

static inline uint64_t random_next(random_stream *stream)
{
    return random_at(stream->seed, stream->index++);
}

/* In [0, bound). */
static inline uint32_t random_below(random_stream *stream, uint32_t bound)
{
    return (uint32_t)(((random_next(stream) >> 32) * bound) >> 32);
}

/* In [0, 1). */
static inline float random_unit(random_stream *stream)
{
    return (float)(random_next(stream) >> 40) * 0x1p-24F;
}

#endif
