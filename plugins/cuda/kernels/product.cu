/* The product modules, one for each weight format: dense or by expert, for any number of rows.
 * One block stays on each processor. Some of its warps load stages, and the others multiply. */
#include "epilogue.cuh"
#include "warp_product.cuh"

#if __CUDA_ARCH__ == 900
#include "cuda-sm90/kernels/product.cuh"
template <class Stage>
using loader = bulk_loader<Stage>;
template <class Stage>
using multiplier = warpgroup_multiplier<Stage>;
#define FOR_EACH_SHAPE(X) X(1, 16) X(1, 32) X(1, 64) X(1, 128) X(2, 128)
#else
template <class Stage>
using loader = thread_loader<Stage>;
template <class Stage>
using multiplier = warp_multiplier<Stage>;
#define FOR_EACH_SHAPE(X) X(1, 16) X(1, 64) X(2, 64)
#endif

template <class Stage, tenon_dtype DTYPE>
DEVICE void multiply_pieces(const product_params &p, const schedule &plan, pipeline ring)
{
    const uint32_t warp = warp_index() - LOADING_WARPS;
    piece work;
    for (schedule::cursor cursor{plan}; cursor.next(work);) {
        typename Stage::tile_sums sums[Stage::STACK] = {};
        row_pair rows[Stage::STACK];
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++)
            rows[level].load(p, work.tokens.expert,
                             work.first_weight_row + level * TILE_ROWS + warp * 16 +
                                 lane_index() / 4);

        for (uint32_t step = work.first_step; step < work.end_step; step++, ring.advance()) {
            float2 block_scales[Stage::STACK] = {};
            if constexpr (Stage::FORMAT == FORMAT_FP8_BLOCK)
#pragma unroll
                for (uint32_t level = 0; level < Stage::STACK; level++)
                    block_scales[level] = rows[level].block_scales(p, work.tokens.expert, step);
            ring.await_data();
            multiplier<Stage>::multiply(Stage{p, ring.buffer()}, sums, warp, block_scales);
            ring.release();
        }

        if (work.end_step - work.first_step < p.steps && !join_pieces(sums, plan, work, warp))
            continue;
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++)
            rows[level].template store<Stage::FORMAT == FORMAT_FP8, DTYPE>(p, sums[level],
                                                                           work.tokens);
    }
}

template <weight_format FORMAT, tenon_dtype DTYPE, uint32_t STACK, uint32_t TOKENS>
DEVICE void product(const product_params &p)
{
    using Stage = product_stage<FORMAT, DTYPE, STACK, TOKENS>;
    extern __shared__ __align__(1024) uint8_t shared[];

    let_next_kernel_start();
    const pipeline ring(shared_address(shared), p.stages, p.stage_bytes);
    ring.set_up(loader<Stage>::ARRIVALS, MULTIPLYING_WARPS);
    if (p.tiles)
        await_earlier_kernels();
    const schedule plan(p, {STACK, TOKENS});

    if (warp_index() < LOADING_WARPS) {
#if __CUDA_ARCH__ == 900
        if constexpr (STACK > 1)
            lower_registers<40>();
#endif
        loader<Stage>::run(p, plan, ring);
    } else {
#if __CUDA_ARCH__ == 900
        if constexpr (STACK > 1)
            raise_registers<232>();
#endif
        await_earlier_kernels();
        multiply_pieces<Stage, DTYPE>(p, plan, ring);
    }
}

/* Two of the small blocks fit one processor, so that a product can start under the one before. */
#define KERNEL(name, DTYPE, stack, tokens)                                                         \
    extern "C" __global__ void __launch_bounds__(PRODUCT_THREADS, tokens <= 32 ? 2 : 1)            \
        name##_##stack##x##tokens(const __grid_constant__ product_params p)                        \
    {                                                                                              \
        product<FORMAT_OF_MODULE, DTYPE, stack, tokens>(p);                                        \
    }
#define KERNELS(stack, tokens)                                                                     \
    KERNEL(float16, TENON_DTYPE_FLOAT16, stack, tokens)                                            \
    KERNEL(bfloat16, TENON_DTYPE_BFLOAT16, stack, tokens)
#define SHAPE(stack, tokens) {stack, tokens},

FOR_EACH_SHAPE(KERNELS)

extern "C" {
__device__ product_shape shapes[MAX_PRODUCT_SHAPES] = {FOR_EACH_SHAPE(SHAPE)};
}
