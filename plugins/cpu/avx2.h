/* Shared by the AVX2 kernels. They are marked one by one, so the plugin loads on any x86-64. */
#ifndef TENON_CPU_AVX2_H
#define TENON_CPU_AVX2_H

#include "kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c")))

enum {
    LANES = 8,
};

AVX2 void avx2_multiply(const panel_product *product);
#endif

#endif
