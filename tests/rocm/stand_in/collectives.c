/* The calls of RCCL that the plugin uses. Ranks are in the order of their devices. */
#include "stand_in.h"

#include "../../../plugins/gpu/nccl_library.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SUCCESS = 0,
    INVALID_ARGUMENT = 4
};

struct nccl_communicator {
    int device;
    uint32_t peers;
};

__typeof__(*nccl.error_name) ncclGetErrorString;
__typeof__(*nccl.last_error) ncclGetLastError;
__typeof__(*nccl.create_all) ncclCommInitAll;
__typeof__(*nccl.destroy) ncclCommDestroy;
__typeof__(*nccl.all_reduce) ncclAllReduce;
__typeof__(*nccl.all_gather) ncclAllGather;
__typeof__(*nccl.broadcast) ncclBroadcast;

static float widen(int type, uint16_t code)
{
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)code << 16}, sizeof value);
    if (type == NCCL_BFLOAT16)
        return value;
    const int exponent = code >> 10 & 31, fraction = code & 1023;
    if (exponent == 31)
        return fraction ? NAN : copysignf(INFINITY, value);
    return copysignf(exponent ? ldexpf((float)(1024 + fraction), exponent - 25)
                              : ldexpf((float)fraction, -24),
                     value);
}

static uint16_t narrow(int type, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (isnan(value))
        return 0x7FFF;
    if (type == NCCL_BFLOAT16)
        return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    const float size = fminf(fabsf(value), 0x1p16F); /* which comes out as infinity */
    const int exponent = size < 0x1p-14F ? -14 : ilogbf(size);
    const int code = ((exponent + 14) << 10) + (int)rintf(ldexpf(size, 10 - exponent));
    return (uint16_t)((bits >> 16 & 0x8000) | (uint32_t)code);
}

/* Rounds after each rank, as a ring does. */
static void add_up(const command *const *of_rank, uint32_t count)
{
    const int type = of_rank[0]->value;
    for (size_t i = 0; i < of_rank[0]->bytes / sizeof(uint16_t); i++) {
        uint16_t total = 0;
        for (uint32_t rank = 0; rank < count; rank++)
            total = narrow(type, widen(type, total) +
                                     widen(type, ((const uint16_t *)of_rank[rank]->source)[i]));
        for (uint32_t rank = 0; rank < count; rank++)
            ((uint16_t *)of_rank[rank]->target)[i] = total;
    }
}

bool collective_run(const command *const *of_rank, uint32_t count)
{
    const command *first = of_rank[0];
    for (uint32_t rank = 1; rank < count; rank++)
        if (of_rank[rank]->kind != first->kind || of_rank[rank]->bytes != first->bytes ||
            of_rank[rank]->value != first->value)
            return false;
    if (first->kind == COMMAND_SUM)
        add_up(of_rank, count);
    for (uint32_t to = 0; to < count; to++) {
        uint8_t *target = of_rank[to]->target;
        if (first->kind == COMMAND_BROADCAST)
            memmove(target, of_rank[first->value]->source, first->bytes);
        for (uint32_t from = 0; first->kind == COMMAND_GATHER && from < count; from++)
            memmove(target + from * first->bytes, of_rank[from]->source, first->bytes);
    }
    return true;
}

const char *ncclGetErrorString(int result)
{
    return result == SUCCESS ? "no error" : "invalid argument";
}

const char *ncclGetLastError(nccl_communicator *communicator)
{
    (void)communicator;
    return "refused by the stand-in";
}

int ncclCommInitAll(nccl_communicator **communicators, int count, const int *device_indices)
{
    uint32_t peers = 0;
    for (int rank = 0; rank < count; rank++) {
        if (peers >> device_indices[rank])
            return INVALID_ARGUMENT;
        peers |= 1U << device_indices[rank];
    }
    for (int rank = 0; rank < count; rank++) {
        communicators[rank] = malloc(sizeof(nccl_communicator));
        if (!communicators[rank])
            return INVALID_ARGUMENT;
        *communicators[rank] = (nccl_communicator){device_indices[rank], peers};
    }
    return SUCCESS;
}

int ncclCommDestroy(nccl_communicator *communicator)
{
    free(communicator);
    return SUCCESS;
}

static int add(command what, const nccl_communicator *communicator, void *stream)
{
    what.peers = communicator->peers;
    const size_t copies = what.kind == COMMAND_GATHER ? (size_t)__builtin_popcount(what.peers) : 1;
    const bool is_valid = communicator->device == current_device() &&
                          memory_kind_of(what.source, what.bytes) == MEMORY_DEVICE &&
                          memory_kind_of(what.target, copies * what.bytes) == MEMORY_DEVICE;
    return is_valid && queue_add(stream, &what) == hipSuccess ? SUCCESS : INVALID_ARGUMENT;
}

static size_t bytes_of(nccl_type type, size_t count)
{
    return count * (type == NCCL_FLOAT16 || type == NCCL_BFLOAT16 ? 2 : 4);
}

int ncclAllReduce(const void *source, void *target, size_t count, nccl_type type,
                  nccl_reduction reduction, nccl_communicator *communicator, void *stream)
{
    if (reduction != NCCL_SUM || bytes_of(type, 1) != sizeof(uint16_t))
        return INVALID_ARGUMENT;
    return add((command){COMMAND_SUM, target, source, bytes_of(type, count), .value = (int)type},
               communicator, stream);
}

int ncclAllGather(const void *source, void *target, size_t count_each, nccl_type type,
                  nccl_communicator *communicator, void *stream)
{
    return add((command){COMMAND_GATHER, target, source, .bytes = bytes_of(type, count_each)},
               communicator, stream);
}

int ncclBroadcast(const void *source, void *target, size_t count, nccl_type type, int root,
                  nccl_communicator *communicator, void *stream)
{
    return add((command){COMMAND_BROADCAST, target, source, bytes_of(type, count), .value = root},
               communicator, stream);
}
