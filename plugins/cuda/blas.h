/* Dense 16-bit matrix products through cuBLASLt. */
#ifndef TENON_CUDA_BLAS_H
#define TENON_CUDA_BLAS_H

#include "gpu.h"

#include <cublasLt.h>

typedef struct cuda_blas {
    cublasLtHandle_t handle;
    cublasLtMatmulPreference_t preference;
    void *workspace;
    size_t workspace_bytes;
} cuda_blas;

/* output[rows][width] = input[rows][depth] * weight[width][depth]^T + bias[width] */
typedef struct blas_product {
    const void *input, *weight;
    const void *bias; /* of the output's type; or NULL */
    void *output;
    uint32_t rows, width, depth;
    tenon_dtype dtype, output_dtype;
} blas_product;

tenon_status blas_open_library(tenon_error *error);
tenon_status blas_create(cuda_blas *blas, const gpu_context *gpu, tenon_error *error);
void blas_destroy(cuda_blas *blas, const gpu_context *gpu);
tenon_status blas_multiply(const cuda_blas *blas, const gpu_context *gpu,
                           const blas_product *product, tenon_error *error);

#endif
