/* Ampere and Ada in machine code, and every later GPU from PTX. */
#include "library.h"
#include "variant.h"

#define IMAGES(X) KERNEL_MODULES(X, 80) KERNEL_MODULES(X, 89) FP8_CORE_MODULES(X, 89)

IMAGES(EMBED_IMAGE)
static const kernel_image images[] = {IMAGES(LIST_IMAGE)};

const cuda_variant variant = {
    .name = "cuda-sm80",
    .lowest_capability = CAPABILITY_AMPERE,
    .highest_capability = UINT32_MAX,
    .priority = 80,
    .images = images,
    .image_count = ARRAY_LENGTH(images),
};

static const tenon_option max_capability = {
    .size = sizeof max_capability,
    .type = TENON_OPTION_CHOICE,
    .name = "max_capability",
    .default_value = "auto",
    .help = "Use no more of a newer GPU than one of this compute capability has.",
    .choices = (const char *const[]){"auto", "8.0", "8.6", "8.9", NULL},
};

const tenon_backend *tenon_backend_v1(void)
{
    static const tenon_option *const options[] = {&max_capability, NULL};
    static const tenon_backend backend = {
        GPU_BACKEND_MEMBERS,
        .name = "cuda-sm80",
        .description = "NVIDIA GPUs of compute capability 8.0 and later",
        .options = options,
    };
    return &backend;
}
