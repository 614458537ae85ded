#include "checkpoint/tensor.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SHAPE_TEXT_CAPACITY = 24 * TENSOR_MAX_RANK,
};

static const tensor_type types[] = {
    {"F32", 4, TENON_DTYPE_FLOAT32},   {"F16", 2, TENON_DTYPE_FLOAT16},
    {"BF16", 2, TENON_DTYPE_BFLOAT16}, {.name = "F64", .bytes = 8},
    {.name = "F8_E4M3", .bytes = 1},   {.name = "F8_E5M2", .bytes = 1},
    {.name = "I64", .bytes = 8},       {.name = "I32", .bytes = 4},
    {.name = "I16", .bytes = 2},       {.name = "I8", .bytes = 1},
    {.name = "U64", .bytes = 8},       {.name = "U32", .bytes = 4},
    {.name = "U16", .bytes = 2},       {.name = "U8", .bytes = 1},
    {.name = "BOOL", .bytes = 1},
};

const tensor_type *tensor_type_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if (strcmp(name, types[i].name) == 0)
            return &types[i];
    return NULL;
}

tenon_status tensor_take_type(tensor *self, const tensor_type *type, tenon_error *error)
{
    self->type_name = type->name;
    self->dtype = type->dtype;
    self->bytes = type->bytes;
    for (uint32_t axis = 0; axis < self->rank; axis++)
        if (__builtin_mul_overflow(self->bytes, self->shape[axis], &self->bytes))
            return TENON_FAIL(error, TENON_ERROR_INVALID, "its shape is impossibly large");
    return TENON_OK;
}

bool tensor_has_type(const tensor *self, const char *type)
{
    if (!self->data)
        return false;
    return type ? strcmp(self->type_name, type) == 0 : self->dtype != TENON_DTYPE_NONE;
}

uint64_t tensor_element_count(const tensor *self)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < self->rank; axis++)
        count *= self->shape[axis];
    return count;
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

static tenon_status expect_shape(const tensor *self, const uint64_t *shape, uint32_t rank,
                                 tenon_error *error)
{
    if (self->rank == rank && memcmp(self->shape, shape, rank * sizeof *shape) == 0)
        return TENON_OK;
    char actual[SHAPE_TEXT_CAPACITY], wanted[SHAPE_TEXT_CAPACITY];
    return TENON_FAIL(error, TENON_ERROR_INVALID,
                      "tensor %s has the shape [%s], but config.json implies [%s]; use the "
                      "config.json that belongs to these weights",
                      self->name, shape_text(self->shape, self->rank, actual),
                      shape_text(shape, rank, wanted));
}

tenon_status tensor_expect_matrix(const tensor *self, uint64_t rows, uint64_t columns,
                                  tenon_error *error)
{
    return expect_shape(self, (const uint64_t[]){rows, columns}, 2, error);
}

tenon_status tensor_expect_vector(const tensor *self, uint64_t length, tenon_error *error)
{
    return expect_shape(self, &length, 1, error);
}

/* The mapping is read-only, so advice that spills onto a neighbour's page loses nothing. */
static void advise(const tensor *self, int advice)
{
    if (self->is_copy)
        return;
    const size_t before = (uintptr_t)self->data % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(self->data - before), before + self->bytes, advice);
}

void tensor_prefetch(const tensor *self)
{
    advise(self, MADV_WILLNEED);
}

void tensor_evict(const tensor *self)
{
    advise(self, MADV_DONTNEED);
}
