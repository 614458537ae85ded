/* The kernels for x86-64, written once for any width of vector. An instruction set's file includes
 * this after it has defined:
 *
 *   VECTOR_NAME      its name in the `kernels` option
 *   VECTOR           the attribute that lets one function use it, so the plugin loads on any x86-64
 *   floats, words,   vectors of one register's width, with LANES floats or int32_t
 *   doubles
 *   BLOCK_PANELS     the panels whose sums, for six rows, fit its registers
 *
 * and the operations that C's operators lack, as kernels_avx2.c has them. */
#ifndef TENON_CPU_VECTOR_KERNELS_H
#define TENON_CPU_VECTOR_KERNELS_H

#include "vector_elementwise.h"
#include "vector_multiply.h"

static const cpu_kernels vector_kernels = {
    .name = VECTOR_NAME,
    .multiply = multiply,
    .maximum = maximum,
    .sum_squares = sum_squares,
    .exponentiate = exponentiate,
    .gate = gate,
    .activate = activate,
    .scale = scale_by,
    .weigh = weigh,
    .mix = mix,
    .rotate = rotate,
};

#endif
