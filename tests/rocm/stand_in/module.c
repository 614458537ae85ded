/* Modules and launches. A launch is judged by the real code object, and then runs the host's build
 * of the kernel of that name. */
#include "stand_in.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MACHINE_GFX942 = 0x4C, /* in the low byte of e_flags */
    LDS_BYTES = 64 << 10,
    MAX_BLOCKS_Y = 65535,
    MAX_FUNCTIONS = 256,
};

typedef struct loaded_kernel {
    const host_kernel *host;
    uint32_t lds_bytes, most_threads;
} loaded_kernel;

typedef struct code_object {
    const uint8_t *notes; /* the metadata, in MessagePack */
    size_t notes_bytes;
    loaded_kernel functions[MAX_FUNCTIONS];
} code_object;

hipError_t hipModuleLoadData(hipModule_t *module, const void *image)
{
    const Elf64_Ehdr *header = image;
    if (memcmp(image, ELFMAG, SELFMAG) != 0 || header->e_machine != EM_AMDGPU ||
        header->e_type != ET_DYN || (header->e_flags & 0xFF) != MACHINE_GFX942)
        return refuse(hipErrorNoBinaryForGpu, "the image is no code object for gfx942");
    code_object *object = calloc(1, sizeof *object);
    if (!object)
        return hipErrorOutOfMemory;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((const uint8_t *)image + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_NOTE) {
            object->notes = (const uint8_t *)image + segments[i].p_offset;
            object->notes_bytes = segments[i].p_filesz;
        }
    }
    *module = (hipModule_t)object;
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module)
{
    const hipError_t finished = queue_finish();
    free(module);
    return finished;
}

/* The number after the last `key` before `end`. Keys are sorted, and these come before ".name". */
static uint32_t number_before(const code_object *object, const uint8_t *end, const char *key)
{
    const size_t length = strlen(key);
    while (end > object->notes && memcmp(end, key, length) != 0)
        end--;
    const uint8_t *number = end + length;
    if (number[0] < 0x80)
        return number[0];
    uint32_t value = 0;
    for (int i = 1; i <= 1 << (number[0] & 3); i++)
        value = value << 8 | number[i];
    return value;
}

static const host_kernel *find_on_host(const char *name)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "stand_in_%s", name);
    return dlsym(RTLD_DEFAULT, symbol);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname)
{
    code_object *object = (code_object *)module;
    char entry[64]; /* a short string's first byte is 0xA0 plus its length */
    const int length =
        snprintf(entry, sizeof entry, ".name%c%.31s", 0xA0 + (int)strlen(kname), kname);
    const uint8_t *found = memmem(object->notes, object->notes_bytes, entry, (size_t)length);
    const host_kernel *host = find_on_host(kname);
    if (!found || !host)
        return refuse(hipErrorNotFound, "the module has no such kernel");

    loaded_kernel *slot = object->functions;
    while (slot->host && slot->host != host)
        slot++;
    *slot = (loaded_kernel){host, number_before(object, found, ".group_segment_fixed_size"),
                            number_before(object, found, ".max_flat_workgroup_size")};
    *function = (hipFunction_t)slot;
    return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned int gridDimX, unsigned int gridDimY,
                                 unsigned int gridDimZ, unsigned int blockDimX,
                                 unsigned int blockDimY, unsigned int blockDimZ,
                                 unsigned int sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra)
{
    const loaded_kernel *kernel = (const loaded_kernel *)f;
    if (!gridDimX || !gridDimY || !blockDimX || gridDimY > MAX_BLOCKS_Y ||
        (uint64_t)gridDimX * blockDimX > UINT32_MAX)
        return refuse(hipErrorInvalidValue, "a grid that is empty or too large");
    if (blockDimX > kernel->most_threads)
        return refuse(hipErrorLaunchFailure, "more threads than the kernel was compiled for");
    if (sharedMemBytes > LDS_BYTES - kernel->lds_bytes)
        return refuse(hipErrorInvalidValue, "more than 64 KB of LDS");

    command launch = {.kernel = kernel->host, .grid = {gridDimX, gridDimY, blockDimX}};
    if (gridDimZ != 1 || blockDimY != 1 || blockDimZ != 1 || blockDimX % STAND_IN_LANES || extra ||
        kernel->host->params_bytes > sizeof launch.params)
        return refuse(hipErrorNotSupported, "a kind of launch that the stand-in lacks");
    memcpy(launch.params, kernelParams[0], kernel->host->params_bytes);
    for (size_t i = 0; i < kernel->host->params_bytes / sizeof(void *); i++)
        if (memory_kind_of(launch.params[i], 0) == MEMORY_PAGEABLE)
            return refuse(hipErrorInvalidValue, "a kernel is given pageable host memory");
    return queue_add(stream, &launch);
}
