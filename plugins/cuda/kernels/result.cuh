/* Stores attention's results: as halves, or as FP8 for a next product that wants it so.
 * Places count elements of [rows][query_heads][HEAD_SIZE]. */
#pragma once

#include "numbers.cuh"

struct result_writer {
    const layer_params &layer;
    float scale;

    DEVICE explicit result_writer(const layer_params &of_layer)
        : layer(of_layer), scale(layer.output_scale ? __ldg(layer.output_scale) : 1)
    {
    }

    DEVICE uint64_t start(uint32_t row, uint32_t head) const
    {
        return (uint64_t{row} * layer.attention.query_heads + head) * HEAD_SIZE;
    }

    /* Hands `use` a store_pair(place, a, b) that has no branch left in it. */
    template <class Use>
    DEVICE void specialize(Use use) const
    {
        const tenon_dtype dtype = layer.attention.dtype;
        if (HAS_FP8_INSTRUCTIONS && layer.output_scale)
            use([&](uint64_t place, float a, float b) {
                reinterpret_cast<uint16_t *>(layer.attention.output)[place / 2] =
                    input_rounder(scale).pair(a, b);
            });
        else
            use([&](uint64_t place, float a, float b) {
                reinterpret_cast<uint32_t *>(layer.attention.output)[place / 2] =
                    pack_pair(dtype, a, b);
            });
    }

    /* Likewise, a store_vector(is_due, place, halves). */
    template <class Use>
    DEVICE void specialize_vectors(Use use) const
    {
        const auto rounding = [&](tenon_dtype dtype) {
            use([&](bool is_due, uint64_t place, uint4 halves) {
                store_if(is_due, reinterpret_cast<uint8_t *>(layer.attention.output) + place,
                         input_rounder(scale).halves(dtype, halves));
            });
        };
        if (!layer.output_scale)
            use([&](bool is_due, uint64_t place, uint4 halves) {
                store_if(is_due, layer.attention.output + place, halves);
            });
        else if (layer.attention.dtype == TENON_DTYPE_BFLOAT16)
            rounding(TENON_DTYPE_BFLOAT16);
        else
            rounding(TENON_DTYPE_FLOAT16);
    }
};
