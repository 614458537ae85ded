/* gfx942's matrix, permute and FP8 instructions, from AMD's description of them. It shares no code
 * with the kernels. */
#ifndef TENON_STAND_IN_INSTRUCTIONS_H
#define TENON_STAND_IN_INSTRUCTIONS_H

#include "block.h"

#ifdef __cplusplus
extern "C" {
#endif

/* D = A B + C, where each lane gives `count` elements (4 or 8) of A and of B, and four of C. */
void lane_mfma(const float *a, const float *b, uint32_t count, float sums[4]);
int32_t lane_permute(uint32_t byte_address, int32_t value);

/* FNUZ, with 3 mantissa bits or 2. */
extern float fnuz_values[2][256]; /* [E4M3, E5M2] */
uint8_t fnuz_encode(float value, bool is_e5m2);

#ifdef __cplusplus
}
#endif

#endif
