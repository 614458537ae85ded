#include "product.h"

#include "tiling.h"
#include "upload.h"

#include <string.h>

tenon_status product_load_kernels(tenon_device *device, weight_format format, tenon_error *error)
{
    static const char *const modules[FORMAT_COUNT] = {
        [FORMAT_HALF] = "product_HALF",           [FORMAT_FP8] = "product_FP8",
        [FORMAT_FP8_BLOCK] = "product_FP8_BLOCK", [FORMAT_FP8_WIDE] = "product_FP8_WIDE",
        [FORMAT_INT4] = "product_INT4",           [FORMAT_INT8] = "product_INT8",
    };
    const gpu_context *gpu = &device->gpu;
    product_kernels *loaded = &device->products[format];
    if (!loaded->module)
        TENON_TRY(gpu_load_module(gpu, modules[format], &loaded->module, error));
    if (loaded->dtype == device->work.dtype)
        return TENON_OK;

    TENON_TRY(gpu_read_constant(gpu, loaded->module, "shapes", loaded->shapes,
                                sizeof loaded->shapes, error));
    for (int i = 0; i < MAX_PRODUCT_SHAPES && loaded->shapes[i].tokens; i++) {
        char name[48];
        snprintf(name, sizeof name, "%s_%ux%u", kernel_suffix(device->work.dtype),
                 loaded->shapes[i].stack, loaded->shapes[i].tokens);
        TENON_TRY(gpu_find_kernel(gpu, loaded->module, name, &loaded->kernels[i], error));
    }
    loaded->dtype = device->work.dtype;
    return TENON_OK;
}

static tiling cut_up(const tenon_device *device, const weight_slab *slab, uint32_t rows,
                     uint32_t tokens)
{
    return tiling_choose(&(tiling_problem){
        .slab = slab,
        .shapes = device->products[slab->format].shapes,
        .processor_count = device->gpu.processor_count,
        .shared_bytes = device->gpu.shared_bytes,
        .is_hopper = device->gpu.kernel_capability == CAPABILITY_HOPPER,
        .rows = rows,
        .tokens = tokens,
    });
}

uint32_t product_tile_tokens(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    return device->products[slab->format].shapes[cut_up(device, slab, rows, 0).shape_index].tokens;
}

/* Whether tiles of 128 x 128, which are cuBLASLt's, would leave much of the GPU idle. */
static bool fills_badly(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    const uint32_t tiles = divide_up(rows, 128) * divide_up(slab->width, 128);
    return rows < 0.88 * round_up(rows, 128) ||
           tiles < 0.7 * round_up(tiles, device->gpu.processor_count);
}

/* cuBLASLt writes whole padded rows, so it serves only a slab that is all of a dense weight. Our
 * kernels replace it where they measure faster. On Hopper that is while weights' traffic is the
 * limit, and in FP8 also where they save the gate's kernel or fit their tiles better. */
static bool prefers_blas(const tenon_device *device, const weight_slab *slab,
                         const product_input *input)
{
    const bool is_hopper = device->gpu.kernel_capability == CAPABILITY_HOPPER;
    if (!slab->is_whole)
        return false;
    if (slab->format == FORMAT_HALF)
        return !is_hopper || input->rows > (slab->is_interleaved ? 64 : 32);
    const bool can_scale =
        slab->has_tensor_scales || (device->blas.has_row_scales && !input->lacks_scales);
    return slab->format == FORMAT_FP8 && is_hopper && can_scale && slab->width % 16 == 0 &&
           !slab->has_bias && !slab->is_interleaved && input->rows > 128 &&
           !fills_badly(device, slab, input->rows);
}

bool product_can_gate(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    return slab->is_interleaved && !prefers_blas(device, slab, &(product_input){.rows = rows});
}

static tenon_status run_blas(tenon_device *device, const weight_slab *slab,
                             const product_input *input, const product_output *output,
                             tenon_error *error)
{
    const blas_product product = {
        .input = input->values,
        .weight = slab->data,
        .bias = output->dtype == TENON_DTYPE_FLOAT32 ? (void *)slab->bias : slab->half_bias,
        .input_scales =
            slab->has_tensor_scales ? slab->static_scales : device->work.products.input_scales,
        .has_tensor_scales = slab->has_tensor_scales,
        .weight_scales = slab->row_scales,
        .output = output->values,
        .rows = input->rows,
        .width = slab->width,
        .depth = slab->depth,
        .dtype = slab->format == FORMAT_FP8 ? TENON_DTYPE_FP8_E4M3FN : device->work.dtype,
        .output_dtype = output->dtype,
    };
    return blas_multiply(&device->blas, &device->gpu, &product, error);
}

/* Describes a matrix of bytes to the copy engine, in boxes of 128 bytes by `box_rows`. */
static tenon_status describe_rows(uint64_t map[16], const void *bytes, uint32_t row_bytes,
                                  uint64_t rows, uint32_t box_rows, tenon_error *error)
{
    const cuuint64_t sizes[] = {row_bytes, rows}, strides[] = {row_bytes};
    const cuuint32_t box[] = {TILE_ROW_BYTES, box_rows}, steps[] = {1, 1};
    CUtensorMap described;
    DRIVER_TRY(cuTensorMapEncodeTiled(
                   &described, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, (void *)bytes, sizes, strides, box,
                   steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
               "describe a matrix");
    memcpy(map, &described, sizeof described);
    return TENON_OK;
}

static product_params gather_params(const tenon_device *device, const weight_slab *slab,
                                    const product_input *input, const product_output *output)
{
    const product_scratch *scratch = &device->work.products;
    return (product_params){
        .input = input->values,
        .weights = slab->data,
        .input_row_bytes = input->row_bytes,
        .weight_row_bytes = slab->row_bytes,
        .rows = input->tile_tokens ? sorted_rows(input->rows, slab->expert_count) : input->rows,
        .width = slab->width,
        .steps = slab->steps,
        .row_scales = slab->row_scales,
        .bias = slab->bias,
        .block_scales = slab->block_scales,
        .input_scales = scratch->input_scales,
        .static_scales = slab->static_scales,
        .input_scale_stride = scratch->scale_stride,
        .tile_bytes = slab->tile_bytes,
        .set_shift = slab->set_shift,
        .tiles = input->tile_tokens ? scratch->tiles : NULL,
        .tile_count = scratch->tile_count,
        .output = (uint8_t *)output->values + slab->first_column * element_bytes(output->dtype),
        .output_dtype = output->dtype,
        .output_stride = output->stride,
        .output_columns = slab->columns,
        .period = slab->period,
        .is_aligned = output->dtype != TENON_DTYPE_FLOAT32 &&
                      (slab->is_whole || (slab->first_column | slab->columns) % VECTOR_HALVES == 0),
        .applies_gate = output->applies_gate,
        .output_scales = output->scales,
        .partials = scratch->partials,
    };
}

tenon_status product_run(tenon_device *device, const weight_slab *slab, const product_input *input,
                         const product_output *output, tenon_error *error)
{
    if (prefers_blas(device, slab, input))
        return run_blas(device, slab, input, output, error);

    const product_kernels *kernels = &device->products[slab->format];
    const tiling cut = cut_up(device, slab, input->rows, input->tile_tokens);
    product_params params = gather_params(device, slab, input, output);
    params.stages = cut.stages;
    params.stages_in_flight = cut.stages_in_flight;
    params.is_read_once =
        input->rows <= kernels->shapes[cut.shape_index].tokens * slab->expert_count;
    params.stage_bytes = cut.stage_bytes;
    params.max_sharers = cut.max_sharers;
    params.pairing = cut.pairing;
    /* The copy engine is slow to fill in rows that are not there. */
    params.box_rows = smaller(kernels->shapes[cut.shape_index].tokens, params.rows);
    if (device->gpu.kernel_capability == CAPABILITY_HOPPER) {
        TENON_TRY(describe_rows(params.input_map, input->values, input->row_bytes, params.rows,
                                params.box_rows >> (cut.pairing == PAIRING_SHARES_INPUTS), error));
        if (!is_packed(slab->format))
            TENON_TRY(describe_rows(params.weight_map, slab->data, slab->row_bytes,
                                    (uint64_t)slab->expert_count * slab->width,
                                    TILE_ROWS >> (cut.pairing == PAIRING_SHARES_WEIGHTS), error));
    }
    const launch multiply = {
        kernels->kernels[cut.shape_index],
        .blocks = cut.blocks,
        .threads = PRODUCT_THREADS,
        .shared_bytes = cut.shared_bytes,
        .is_paired = cut.pairing != PAIRING_NONE,
        .params = &params,
    };
    return gpu_launch(&device->gpu, &multiply, error);
}
