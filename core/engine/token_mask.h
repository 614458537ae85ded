/* A set of tokens, as tenon_sampling.allowed has it. Bits beyond the vocabulary mean nothing. */
#ifndef TENON_ENGINE_TOKEN_MASK_H
#define TENON_ENGINE_TOKEN_MASK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t token_mask_bytes(uint32_t vocab_size)
{
    return ((size_t)vocab_size + 31) / 32 * sizeof(uint32_t);
}

static inline bool token_mask_has(const uint32_t *mask, int32_t token)
{
    return (mask[token / 32] >> token % 32) & 1;
}

static inline void token_mask_add(uint32_t *mask, int32_t token)
{
    mask[token / 32] |= UINT32_C(1) << token % 32;
}

static inline void token_mask_remove(uint32_t *mask, int32_t token)
{
    mask[token / 32] &= ~(UINT32_C(1) << token % 32);
}

static inline bool token_mask_has_more_than(const uint32_t *mask, uint32_t vocab_size,
                                            uint32_t count)
{
    uint32_t found = 0;
    for (uint32_t first = 0; first < vocab_size && found <= count; first += 32) {
        const uint32_t beyond = first + 32 > vocab_size ? first + 32 - vocab_size : 0;
        if (mask[first / 32])
            found += (uint32_t)__builtin_popcount(mask[first / 32] << beyond);
    }
    return found > count;
}

#endif
