#ifndef TENON_GPU_COUNTS_H
#define TENON_GPU_COUNTS_H

#include <stdint.h>

static inline uint32_t divide_up(uint32_t count, uint32_t unit)
{
    return count / unit + (count % unit != 0);
}

static inline uint32_t round_up(uint32_t count, uint32_t unit)
{
    return divide_up(count, unit) * unit;
}

static inline uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static inline uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

#endif
