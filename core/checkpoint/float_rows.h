/* Conversions of whole arrays, for billions of weights. They agree with base/dtype.h bit for bit.
 */
#ifndef TENON_CHECKPOINT_FLOAT_ROWS_H
#define TENON_CHECKPOINT_FLOAT_ROWS_H

#include <tenon/backend.h>

/* From float32, float16 or bfloat16 of any alignment. */
void floats_widen(tenon_dtype dtype, const void *stored, size_t count, float *values);

/* The largest magnitude; not finite if any value is not. */
float floats_largest(const float *values, size_t count);

/* E4M3FN codes of finite values / scale, rounded to nearest even and saturating. */
void floats_to_fp8(const float *values, size_t count, float scale, uint8_t *codes);

bool fp8_has_nan(const uint8_t *codes, size_t count);

#endif
