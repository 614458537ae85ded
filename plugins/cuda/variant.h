/* What tells the CUDA plugins apart: the kernels that each carries, and the GPUs that they fit. */
#ifndef TENON_CUDA_VARIANT_H
#define TENON_CUDA_VARIANT_H

#include "tables.h"

/* Capabilities are written as major * 10 + minor. */
enum {
    CAPABILITY_AMPERE = 80,
    CAPABILITY_ADA = 89,
    CAPABILITY_HOPPER = 90,
};

typedef struct kernel_image {
    uint32_t capability; /* the least that runs it */
    const char *module;
    const uint8_t *fatbin;
} kernel_image;

typedef struct cuda_variant {
    const char *name;
    uint32_t lowest_capability, highest_capability;
    int32_t priority;
    const kernel_image *images;
    size_t image_count;
} cuda_variant;

/* Defined by each plugin. */
extern const cuda_variant variant;

/* The modules, as built by local.mk. */
#define KERNEL_MODULES(X, capability)                                                              \
    X(capability, common)                                                                          \
    X(capability, attention_64)                                                                    \
    X(capability, attention_80)                                                                    \
    X(capability, attention_96)                                                                    \
    X(capability, attention_128)                                                                   \
    X(capability, attention_256)                                                                   \
    X(capability, product_HALF)                                                                    \
    X(capability, product_FP8_WIDE)                                                                \
    X(capability, product_INT4)                                                                    \
    X(capability, product_INT8)
#define FP8_CORE_MODULES(X, capability) X(capability, product_FP8) X(capability, product_FP8_BLOCK)

#define EMBED_IMAGE(capability, module)                                                            \
    __asm__(".pushsection .rodata\n.balign 16\nimage_" #capability "_" #module ":\n"               \
            ".incbin \"fatbins/" #capability "/" #module ".fatbin\"\n.popsection");                \
    extern const uint8_t image_##capability##_##module[] __attribute__((visibility("hidden")));

#define LIST_IMAGE(capability, module) {capability, #module, image_##capability##_##module},

#endif
