/* One module of a model, such as "model.layers.0.mlp.up_proj", as config.json implies it. */
#ifndef TENON_CHECKPOINT_MODULE_H
#define TENON_CHECKPOINT_MODULE_H

#include "checkpoint/quantization.h"

enum {
    MODULE_NAME_CAPACITY = 96,
};

typedef enum module_kind {
    MODULE_PROJECTION,
    MODULE_HEAD,
    /* These reach plugins unquantized, whatever the file holds. */
    MODULE_ROUTER,
    MODULE_TABLE,
    MODULE_NORM, /* one row, stored as a vector */
} module_kind;

/* Where an expert's module lies if the file has one tensor for all experts:
 * [expert_count][part_count * rows][columns]. */
typedef struct fused_place {
    char name[MODULE_NAME_CAPACITY]; /* empty for any other module */
    uint32_t expert, expert_count;
    uint32_t part, part_count;
} fused_place;

typedef struct checkpoint_module {
    char name[MODULE_NAME_CAPACITY];
    char other_name[MODULE_NAME_CAPACITY]; /* what some files call it; or empty */
    const char *tied_name; /* a module with the same weight: a file may hold either or both */
    fused_place fused;
    module_kind kind;
    uint32_t rows, columns;
    uint32_t unused_rows; /* stored before the first row */
    bool is_transposed;   /* stored as [columns][rows], unless it is quantized */
    bool has_bias;
} checkpoint_module;

/* Whether quantizers take such a module, for when there is no file to tell. */
static inline bool module_is_quantized(const checkpoint_module *module,
                                       const quantization_config *quantization)
{
    return quantization->dtype != TENON_DTYPE_NONE &&
           (module->kind == MODULE_PROJECTION ||
            (module->kind == MODULE_HEAD && quantization->includes_head));
}

static inline uint32_t module_bias_count(const checkpoint_module *module)
{
    if (!module->has_bias)
        return 0;
    return module->kind == MODULE_NORM ? module->columns : module->rows;
}

#endif
