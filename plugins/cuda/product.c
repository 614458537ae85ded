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
    for (int i = 0; loaded->shapes[i].tokens; i++) {
        char name[48];
        const product_shape shape = loaded->shapes[i];
        snprintf(name, sizeof name, "%s_%ux%u%s", kernel_suffix(device->work.dtype), shape.rows,
                 shape.tokens, shape.is_flipped ? "_flipped" : "");
        TENON_TRY(gpu_find_kernel(gpu, loaded->module, name, &loaded->kernels[i], error));
    }
    loaded->dtype = device->work.dtype;
    return TENON_OK;
}

static tiling_problem problem_of(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    return (tiling_problem){
        .slab = slab,
        .shapes = device->products[slab->format].shapes,
        .processor_count = device->gpu.processor_count,
        .shared_bytes = device->gpu.shared_bytes,
        .is_hopper = device->gpu.kernel_capability == CAPABILITY_HOPPER,
        .rows = rows,
    };
}

uint32_t product_tile_tokens(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    const tiling_problem problem = problem_of(device, slab, rows);
    return problem.shapes[tiling_choose(&problem).shape_index].tokens;
}

static bool prefers_blas(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    return tiling_prefers_blas(slab, rows, device->gpu.kernel_capability == CAPABILITY_HOPPER);
}

bool product_can_gate(const tenon_device *device, const weight_slab *slab, uint32_t rows)
{
    return slab->is_interleaved && !prefers_blas(device, slab, rows);
}

static tenon_status run_blas(tenon_device *device, const weight_slab *slab,
                             const product_input *input, const product_output *output,
                             tenon_error *error)
{
    const blas_product product = {
        .input = input->values,
        .weight = slab->data,
        .bias = output->dtype == TENON_DTYPE_FLOAT32 ? (void *)slab->bias : slab->half_bias,
        .output = output->values,
        .rows = input->rows,
        .width = slab->width,
        .depth = slab->depth,
        .dtype = device->work.dtype,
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

/* The copy engine is slow to fill in rows that are not there. So it reads on into the input's spare
 * rows, whose results are not stored, or if there are fewer than a tile it takes only those. */
static tenon_status describe_operands(product_params *params, const weight_slab *slab,
                                      const product_input *input, product_shape shape,
                                      tenon_error *error)
{
    params->box_rows = smaller(shape.tokens, params->rows);
    TENON_TRY(describe_rows(params->input_map, input->values, input->row_bytes,
                            larger(params->rows, input->readable_rows),
                            params->box_rows >> (params->pairing == PAIRING_SHARES_INPUTS), error));
    if (is_packed(slab->format))
        return TENON_OK;
    return describe_rows(params->weight_map, slab->data, slab->row_bytes,
                         (uint64_t)slab->expert_count * slab->width,
                         shape.rows >> (params->pairing == PAIRING_SHARES_WEIGHTS), error);
}

tenon_status product_run(tenon_device *device, const weight_slab *slab, const product_input *input,
                         const product_output *output, tenon_error *error)
{
    if (prefers_blas(device, slab, input->rows))
        return run_blas(device, slab, input, output, error);

    product_params params = gather_params(device, slab, input, output);
    tiling_problem problem = problem_of(device, slab, input->rows);
    problem.tokens = input->tile_tokens;
    problem.can_flip = !input->tile_tokens && params.is_aligned && params.period == 0;

    const product_kernels *kernels = &device->products[slab->format];
    const tiling cut = tiling_choose(&problem);
    const product_shape shape = kernels->shapes[cut.shape_index];
    const uint32_t tokens_together = shape.tokens << (cut.pairing == PAIRING_SHARES_WEIGHTS);
    params.stages = cut.stages;
    params.stages_in_flight = cut.stages_in_flight;
    params.is_read_once = input->rows <= tokens_together * slab->expert_count;
    params.stage_bytes = cut.stage_bytes;
    params.max_sharers = cut.max_sharers;
    params.pairing = cut.pairing;
    if (problem.is_hopper)
        TENON_TRY(describe_operands(&params, slab, input, shape, error));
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
