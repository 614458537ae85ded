/* Small helpers that every file of the plugin uses. */
#ifndef TENON_CPU_COMMON_H
#define TENON_CPU_COMMON_H

#include <tenon/backend.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

/* For functions whose constant arguments select the code that is generated. */
#define SPECIALIZED static inline __attribute__((always_inline))

enum {
    CACHE_LINE_BYTES = 64,
};

static inline uint32_t divide_up(uint32_t value, uint32_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* Saturates, so that an absurd size fails to allocate rather than wrapping around. */
static inline size_t size_product(size_t left, size_t right)
{
    size_t product;
    return __builtin_mul_overflow(left, right, &product) ? SIZE_MAX : product;
}

/* Uninitialized and aligned to a cache line, or NULL. Goes back through free. */
static inline void *allocate_array(size_t count, size_t element_bytes)
{
    const size_t bytes = size_product(count, element_bytes);
    void *memory;
    if (bytes > PTRDIFF_MAX || posix_memalign(&memory, CACHE_LINE_BYTES, MAX(bytes, 1)) != 0)
        return NULL;
    return memory;
}

#define FAIL_OUT_OF_MEMORY(error, what)                                                            \
    TENON_FAIL((error), TENON_ERROR_NO_MEMORY, "not enough host memory for %s: free some", (what))

#endif
