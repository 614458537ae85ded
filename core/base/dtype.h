/* Floating-point formats, converted exactly and without regard for speed. */
#ifndef TENON_BASE_DTYPE_H
#define TENON_BASE_DTYPE_H

#include <tenon/backend.h>

/* As users write it: "bfloat16", "fp8_e4m3fn". */
const char *dtype_name(tenon_dtype dtype);
bool dtype_is_fp8(tenon_dtype dtype);

/* The rest takes floating-point types only. */
size_t dtype_bytes(tenon_dtype dtype);
double dtype_max(tenon_dtype dtype);
double dtype_decode(tenon_dtype dtype, uint32_t code);
/* Rounds to nearest even. Overflow gives infinity, or NaN where the type has none. */
uint32_t dtype_encode(tenon_dtype dtype, double value);
double dtype_round(tenon_dtype dtype, double value);
/* The least value of the type that is at least this positive one. */
double dtype_round_up(tenon_dtype dtype, double value);

/* Element `index` of an array of any alignment. */
double dtype_load(tenon_dtype dtype, const void *array, size_t index);
void dtype_store(tenon_dtype dtype, void *array, size_t index, double value);

#endif
