#include "blas.h"

#include "variant.h"

/* clang-format off */
#define BLAS_FUNCTIONS(X) \
    X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtGetStatusString) \
    X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceDestroy) \
    X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatmulDescCreate) \
    X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute) X(cublasLtMatrixLayoutCreate) \
    X(cublasLtMatrixLayoutDestroy) X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmul)
/* clang-format on */

#define BLAS_FILE "libcublasLt.so." QUOTE(CUBLAS_VER_MAJOR)
#define BLAS_TRY(call) TENON_TRY(check(lt.call, error))

static struct {
    BLAS_FUNCTIONS(LIBRARY_MEMBER)
} lt;

tenon_status blas_open_library(tenon_error *error)
{
    static const char *const symbols[] = {BLAS_FUNCTIONS(LIBRARY_SYMBOL)};
    static library libcublaslt = {
        .file = BLAS_FILE,
        .other_path = CUDA_LIBDIR "/" BLAS_FILE,
        .remedy =
            "install cuBLAS " QUOTE(CUBLAS_VER_MAJOR) ", or add its folder to LD_LIBRARY_PATH",
        .symbols = symbols,
        .symbol_count = ARRAY_LENGTH(symbols),
        .table = &lt,
    };
    return library_open(&libcublaslt, error);
}

static tenon_status check(cublasStatus_t status, tenon_error *error)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return TENON_OK;
    return TENON_FAIL(
        error, status == CUBLAS_STATUS_ALLOC_FAILED ? TENON_ERROR_NO_MEMORY : TENON_ERROR_DEVICE,
        "cuBLASLt failed: %s", lt.cublasLtGetStatusString(status));
}

tenon_status blas_create(cuda_blas *blas, const gpu_context *gpu, tenon_error *error)
{
    /* Partial sums stay in float32: some kernels would otherwise add them up in 16 bits. */
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;

    TENON_TRY(blas_open_library(error));
    blas->workspace_bytes = gpu->capability >= CAPABILITY_HOPPER ? 32 << 20 : 4 << 20;
    TENON_TRY(gpu_allocate(gpu, &blas->workspace, blas->workspace_bytes, "cuBLASLt", error));
    BLAS_TRY(cublasLtCreate(&blas->handle));
    BLAS_TRY(cublasLtMatmulPreferenceCreate(&blas->preference));
    BLAS_TRY(cublasLtMatmulPreferenceSetAttribute(
        blas->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &blas->workspace_bytes,
        sizeof blas->workspace_bytes));
    BLAS_TRY(cublasLtMatmulPreferenceSetAttribute(blas->preference,
                                                  CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                                  &reductions, sizeof reductions));
    return TENON_OK;
}

void blas_destroy(cuda_blas *blas, const gpu_context *gpu)
{
    gpu_free(gpu, blas->workspace);
    if (blas->preference)
        lt.cublasLtMatmulPreferenceDestroy(blas->preference);
    if (blas->handle)
        lt.cublasLtDestroy(blas->handle);
}

static cudaDataType_t data_type(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT32   ? CUDA_R_32F
           : dtype == TENON_DTYPE_FLOAT16 ? CUDA_R_16F
                                          : CUDA_R_16BF;
}

typedef struct description {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t weight, input, output;
} description;

/* cuBLASLt is column-major, so to it this is output^T = weight * input^T. */
static tenon_status describe(description *d, const blas_product *p, tenon_error *error)
{
    const int32_t transpose = CUBLAS_OP_T;
    const uint32_t add_bias = CUBLASLT_EPILOGUE_BIAS;
    const cudaDataType_t type = data_type(p->dtype);

    BLAS_TRY(cublasLtMatmulDescCreate(&d->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    BLAS_TRY(cublasLtMatmulDescSetAttribute(d->operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                            sizeof transpose));
    if (p->bias) {
        BLAS_TRY(cublasLtMatmulDescSetAttribute(d->operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                                                &add_bias, sizeof add_bias));
        BLAS_TRY(cublasLtMatmulDescSetAttribute(d->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                                &p->bias, sizeof p->bias));
    }
    BLAS_TRY(cublasLtMatrixLayoutCreate(&d->weight, type, p->depth, p->width, p->depth));
    BLAS_TRY(cublasLtMatrixLayoutCreate(&d->input, type, p->depth, p->rows, p->depth));
    BLAS_TRY(cublasLtMatrixLayoutCreate(&d->output, data_type(p->output_dtype), p->width, p->rows,
                                        p->width));
    return TENON_OK;
}

static tenon_status run(const cuda_blas *blas, const gpu_context *gpu, const description *d,
                        const blas_product *p, tenon_error *error)
{
    const float one = 1, zero = 0;
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    const cublasStatus_t searched =
        lt.cublasLtMatmulAlgoGetHeuristic(blas->handle, d->operation, d->weight, d->input,
                                          d->output, d->output, blas->preference, 1, &best, &found);
    if (searched != CUBLAS_STATUS_SUCCESS || found == 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "cuBLASLt has no kernel for %u rows of a %u x %u weight: %s", p->rows,
                          p->width, p->depth, lt.cublasLtGetStatusString(searched));
    BLAS_TRY(cublasLtMatmul(blas->handle, d->operation, &one, p->weight, d->weight, p->input,
                            d->input, &zero, p->output, d->output, p->output, d->output, &best.algo,
                            blas->workspace, blas->workspace_bytes, gpu->stream));
    return TENON_OK;
}

tenon_status blas_multiply(const cuda_blas *blas, const gpu_context *gpu,
                           const blas_product *product, tenon_error *error)
{
    description d = {0};
    tenon_status status = describe(&d, product, error);
    if (status == TENON_OK)
        status = run(blas, gpu, &d, product, error);

    const cublasLtMatrixLayout_t layouts[] = {d.weight, d.input, d.output};
    for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++)
        if (layouts[i])
            lt.cublasLtMatrixLayoutDestroy(layouts[i]);
    if (d.operation)
        lt.cublasLtMatmulDescDestroy(d.operation);
    return status;
}
