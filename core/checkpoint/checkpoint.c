#include "checkpoint/checkpoint.h"

#include "base/dtype.h"
#include "checkpoint/dummy_pool.h"
#include "checkpoint/tensor_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_CAPACITY = 128,
    SHAPE_TEXT_CAPACITY = 24 * TENSOR_MAX_RANK,
};

struct checkpoint {
    tensor_set *tensors; /* NULL for dummy weights */
    dummy_pool pool;
};

typedef struct module_tensors {
    tensor weight, bias; /* the bias has no data if the module has none */
} module_tensors;

tenon_status checkpoint_open(const char *folder, checkpoint **opened, tenon_error *error)
{
    tensor_set *tensors = NULL;
    TENON_TRY(tensor_set_open(folder, &tensors, error));
    *opened = calloc(1, sizeof **opened);
    if (!*opened) {
        tensor_set_close(tensors);
        return FAIL_NO_MEMORY(error, "the checkpoint");
    }
    (*opened)->tensors = tensors;
    return TENON_OK;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

tenon_status checkpoint_open_dummy(const model_config *config, tenon_dtype dtype,
                                   checkpoint **opened, tenon_error *error)
{
    /* Every matrix has the hidden size on one side. */
    const size_t longest_side = larger(larger(config->vocab_size, config->ffn_size),
                                       (size_t)config->query_heads * config->head_size);
    dummy_pool pool;
    TENON_TRY(dummy_pool_create(dtype, longest_side * config->hidden_size,
                                larger(config->hidden_size, config->head_size), &pool, error));
    *opened = calloc(1, sizeof **opened);
    if (!*opened) {
        dummy_pool_destroy(&pool);
        return FAIL_NO_MEMORY(error, "the checkpoint");
    }
    (*opened)->pool = pool;
    return TENON_OK;
}

void checkpoint_close(checkpoint *self)
{
    if (!self)
        return;
    tensor_set_close(self->tensors);
    dummy_pool_destroy(&self->pool);
    free(self);
}

tensor_set *checkpoint_tensors(checkpoint *self)
{
    return self->tensors;
}

static const tensor *claim(checkpoint *self, const char *module_name, const char *suffix)
{
    char name[NAME_CAPACITY];
    snprintf(name, sizeof name, "%s.%s", module_name, suffix);
    return tensor_set_claim(self->tensors, name);
}

static const char *shape_text(const uint64_t *shape, uint32_t rank, char text[SHAPE_TEXT_CAPACITY])
{
    size_t used = 0;
    text[0] = '\0';
    for (uint32_t axis = 0; axis < rank; axis++)
        used += (size_t)snprintf(text + used, SHAPE_TEXT_CAPACITY - used, "%s%" PRIu64,
                                 axis ? ", " : "", shape[axis]);
    return text;
}

static tenon_status find_tensor(checkpoint *self, const char *module_name, const char *suffix,
                                const uint64_t *shape, uint32_t rank, tensor *result,
                                tenon_error *error)
{
    const tensor *found = claim(self, module_name, suffix);
    if (!found)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s.%s is missing; check that the download is whole, and that "
                          "config.json belongs to these weights",
                          module_name, suffix);
    if (found->dtype == TENON_DTYPE_NONE)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "tensor %s has the type %s; use a checkpoint in F32, F16 or BF16",
                          found->name, found->type_name);
    if (found->rank != rank || memcmp(found->shape, shape, rank * sizeof *shape) != 0) {
        char actual[SHAPE_TEXT_CAPACITY], wanted[SHAPE_TEXT_CAPACITY];
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s has the shape [%s], but config.json implies [%s]; use the "
                          "config.json that belongs to these weights",
                          found->name, shape_text(found->shape, found->rank, actual),
                          shape_text(shape, rank, wanted));
    }
    *result = *found;
    return TENON_OK;
}

static tenon_status find_module(checkpoint *self, const checkpoint_module *module,
                                module_tensors *found, tenon_error *error)
{
    const char *name = module->name;
    if (module->tied_name && !claim(self, name, "weight") &&
        claim(self, module->tied_name, "weight"))
        name = module->tied_name;

    const uint64_t rows = module->rows, columns = module->columns, matrix[] = {rows, columns};
    *found = (module_tensors){0};
    TENON_TRY(find_tensor(self, name, "weight", module->is_norm ? &columns : matrix,
                          module->is_norm ? 1 : 2, &found->weight, error));
    if (module->has_bias)
        TENON_TRY(find_tensor(self, name, "bias", &rows, 1, &found->bias, error));
    return TENON_OK;
}

/* Versions of transformers disagree on what a tied head of its own means, so we do not guess. */
static tenon_status check_tied_copy(const tensor *weight, const tensor *copy, tenon_error *error)
{
    if (!copy || copy->data == weight->data)
        return TENON_OK;
    const bool equal = copy->dtype == weight->dtype && copy->bytes == weight->bytes &&
                       memcmp(copy->data, weight->data, weight->bytes) == 0;
    tensor_evict(copy);
    if (!equal)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "config.json ties %s to %s, but they differ; set "
                          "\"tie_word_embeddings\" to false to use both",
                          copy->name, weight->name);
    return TENON_OK;
}

tenon_status checkpoint_check(checkpoint *self, const checkpoint_module *module, tenon_error *error)
{
    if (!self->tensors)
        return TENON_OK;
    module_tensors found;
    TENON_TRY(find_module(self, module, &found, error));
    if (module->tied_name)
        return check_tied_copy(&found.weight, claim(self, module->tied_name, "weight"), error);
    return TENON_OK;
}

tenon_status checkpoint_check_leftovers(checkpoint *self, tenon_error *error)
{
    if (!self->tensors)
        return TENON_OK;
    for (const tensor *next; (next = tensor_set_claim_leftover(self->tensors));) {
        /* Older exports saved RoPE's tables, which follow from config.json. */
        if (!strstr(next->name, ".rotary_emb."))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "tensor %.200s has no place in the model that config.json describes, "
                              "which would run wrongly without it; use the config.json that "
                              "belongs to these weights, or remove the tensor",
                              next->name);
    }
    return TENON_OK;
}

static module_tensors make_up_module(dummy_pool *pool, const checkpoint_module *module)
{
    module_tensors made = {.weight.dtype = pool->dtype, .bias.dtype = pool->dtype};
    made.weight.data = module->is_norm ? pool->ones : dummy_pool_next(pool);
    if (module->has_bias)
        made.bias.data = dummy_pool_next(pool);
    return made;
}

tenon_status checkpoint_read(checkpoint *self, const checkpoint_module *module,
                             tenon_weight_part *part, tenon_error *error)
{
    module_tensors found;
    if (self->tensors) {
        TENON_TRY(find_module(self, module, &found, error));
        tensor_prefetch(&found.weight);
    } else {
        found = make_up_module(&self->pool, module);
    }

    float *bias = NULL;
    if (module->has_bias) {
        bias = malloc(module->rows * sizeof *bias);
        if (!bias)
            return FAIL_NO_MEMORY(error, "a bias");
        for (uint32_t row = 0; row < module->rows; row++)
            bias[row] = (float)dtype_load(found.bias.dtype, found.bias.data, row);
    }
    *part = (tenon_weight_part){
        .size = sizeof *part,
        .dtype = found.weight.dtype,
        .rows = module->rows,
        .data = found.weight.data,
        .row_bytes = module->columns * dtype_bytes(found.weight.dtype),
        .bias = bias,
    };
    return TENON_OK;
}

void checkpoint_release(checkpoint *self, tenon_weight_part *part)
{
    if (self->tensors && part->data)
        tensor_evict(&(tensor){.data = part->data, .bytes = part->rows * part->row_bytes});
    free((void *)part->bias);
    *part = (tenon_weight_part){0};
}
