/* Hopper alone: sm_90a machine code runs on no other GPU. */
#include "library.h"
#include "variant.h"

#define IMAGES(X) KERNEL_MODULES(X, 90) FP8_CORE_MODULES(X, 90)

IMAGES(EMBED_IMAGE)
static const kernel_image images[] = {IMAGES(LIST_IMAGE)};

const cuda_variant variant = {
    .name = "cuda-sm90",
    .lowest_capability = CAPABILITY_HOPPER,
    .highest_capability = CAPABILITY_HOPPER,
    .priority = 90,
    .images = images,
    .image_count = ARRAY_LENGTH(images),
};

const tenon_backend *tenon_backend_v1(void)
{
    static const tenon_backend backend = {
        GPU_BACKEND_MEMBERS,
        .name = "cuda-sm90",
        .description = "NVIDIA Hopper GPUs (compute capability 9.0)",
    };
    return &backend;
}
