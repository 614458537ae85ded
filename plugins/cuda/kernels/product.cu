/* The product modules, one for each weight format: dense or by expert, for any number of rows.
 * One block stays on each processor. Some of its warps load stages, and the others multiply. */
#include "epilogue.cuh"
#include "exchange.cuh"
#include "warp_product.cuh"

#include <type_traits>

#if __CUDA_ARCH__ == 900
#include "cuda-sm90/kernels/product.cuh"
template <class Stage>
using loader = bulk_loader<Stage>;
template <class Stage>
using multiplier = std::conditional_t<Stage::IS_PACKED && Stage::TOKENS <= 16,
                                      warp_multiplier<Stage>, warpgroup_multiplier<Stage>>;
#ifdef FOR_FP8_CORES
#define FOR_EACH_SHAPE(X) X(1, 16) X(1, 32) X(1, 64) X(2, 80) X(2, 96) X(1, 128) X(2, 128)
#else
#define FOR_EACH_SHAPE(X) X(1, 16) X(1, 32) X(1, 64) X(1, 128) X(2, 128)
#endif
#else
template <class Stage>
using loader = thread_loader<Stage>;
template <class Stage>
using multiplier = warp_multiplier<Stage>;
#define FOR_EACH_SHAPE(X) X(1, 16) X(1, 64) X(2, 64)
#endif

template <class Stage>
DEVICE void multiply_steps(const product_params &p, const piece &work,
                           const row_pair (&rows)[Stage::STACK], pipeline &ring, uint32_t warp,
                           typename Stage::tile_sums (&sums)[Stage::STACK])
{
    const bool holds_last = Stage::has_token_scales(p);
    pipeline next = ring;
    loader<Stage>::await(next);
    for (uint32_t step = work.first_step; step < work.end_step; step++) {
        const bool is_last = step + 1 == work.end_step;
        float2 block_scales[Stage::STACK] = {};
        if constexpr (Stage::FORMAT == FORMAT_FP8_BLOCK)
#pragma unroll
            for (uint32_t level = 0; level < Stage::STACK; level++)
                block_scales[level] = rows[level].block_scales(p, work.tokens.expert, step);
        ring = next;
        multiplier<Stage>::multiply(
            Stage{p, ring.buffer()}, sums, warp, block_scales,
            [&] {
                next.advance();
                if (!is_last)
                    loader<Stage>::await(next);
            },
            [&] { loader<Stage>::release(p, ring, !(is_last && holds_last)); });
    }
    if (holds_last) {
        Stage{p, ring.buffer()}.apply_token_scales(sums);
        loader<Stage>::release(p, ring, true);
    }
    ring = next;
}

template <class Stage, tenon_dtype DTYPE>
DEVICE void multiply_pieces(const product_params &p, const typename Stage::tile_schedule &plan,
                            pipeline ring)
{
    const uint32_t warp = warp_index() - LOADING_WARPS;
    plan.for_each_piece([&](const piece &work) {
        typename Stage::tile_sums sums[Stage::STACK] = {};
        row_pair rows[Stage::STACK];
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++)
            rows[level].load(p, work.tokens.expert,
                             work.first_weight_row + level * TILE_ROWS + warp * 16 +
                                 lane_index() / 4);

        const float output_scale =
            p.output_scales ? __ldg(p.output_scales + work.tokens.expert) : 1;

        const bool has_one_set = Stage::IS_PACKED && p.set_shift == 3;
        if (has_one_set && Stage::TOKENS == 16 && work.tokens.row_count <= 8)
            multiply_steps<typename Stage::with_few_tokens>(p, work, rows, ring, warp, sums);
        else if (has_one_set)
            multiply_steps<typename Stage::with_one_set>(p, work, rows, ring, warp, sums);
        else
            multiply_steps<Stage>(p, work, rows, ring, warp, sums);

        constexpr uint32_t TILES = Stage::TOKENS / 8;
        const uint32_t owned =
            work.sharers > 1 ? exchange<Stage::STACK, TILES>{sums, p, work, warp}.run() : ~0U;
        if (!owned)
            return;
        const input_rounder rounder(output_scale);
        /* One copy of this long code serves both levels, since fetching it is much of its time. */
#pragma unroll 1
        for (uint32_t level = 0;;) {
            rows[0].finish(p, sums[0]);
            store_results<DTYPE>(p, sums[0], work.tokens, rows[0].row, owned >> level * TILES / 2,
                                 ring.base + p.stages * p.stage_bytes, rounder);
            if (++level == Stage::STACK)
                break;
            rows[0] = rows[Stage::STACK - 1];
#pragma unroll
            for (uint32_t i = 0; i < 4 * TILES; i++)
                sums[0][i / 4][i % 4] = sums[Stage::STACK - 1][i / 4][i % 4];
        }
    });
}

/* For each thread: at launch, and once Hopper's loading warps have lent theirs to the others. Small
 * blocks leave some for the row kernel before them, and so can start loading under it. */
struct register_budget {
    int launch, loading, multiplying;
};

__host__ __device__ constexpr register_budget budget(uint32_t stack, uint32_t tokens)
{
#if __CUDA_ARCH__ == 900
    if (tokens <= 16 && FORMAT_OF_MODULE >= FORMAT_FP8_WIDE)
        return {64, 32, 80}; /* two blocks to a processor */
    return stack * tokens <= 64 ? register_budget{112, 48, 144} : register_budget{168, 40, 232};
#else
    return {tokens <= 16 ? 80 : 168, 0, 0};
#endif
}

template <weight_format FORMAT, tenon_dtype DTYPE, uint32_t STACK, uint32_t TOKENS>
DEVICE void product(const product_params &p)
{
    using Stage = product_stage<FORMAT, DTYPE, STACK, TOKENS>;
    extern __shared__ __align__(1024) uint8_t shared[];

    let_next_kernel_start();
    const uint32_t base = shared_address(shared);
    const uint32_t turned = __CUDA_ARCH__ == 900 ? min(TOKENS, uint32_t{TURNED_TOKENS}) : 0;
    const pipeline ring(base, base + p.stages * p.stage_bytes + turned * TURNING_BYTES, p.stages,
                        p.stage_bytes);
    loader<Stage>::set_up(p, ring);
    const typename Stage::tile_schedule plan = {p};

    if (warp_index() < LOADING_WARPS) {
#if __CUDA_ARCH__ == 900
        lower_registers<budget(STACK, TOKENS).loading>();
#endif
        loader<Stage>::run(p, plan, ring);
    } else {
#if __CUDA_ARCH__ == 900
        raise_registers<budget(STACK, TOKENS).multiplying>();
#endif
        await_earlier_kernels();
        multiply_pieces<Stage, DTYPE>(p, plan, ring);
    }
}

#define KERNEL(name, DTYPE, stack, tokens)                                                         \
    extern "C" __global__ void __maxnreg__(budget(stack, tokens).launch)                           \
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
