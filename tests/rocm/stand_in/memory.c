/* Device and pinned memory, and copies between them. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 256,
    POISONED_BYTES = 64 << 10, /* of each allocation; more would only cost time */
};

typedef struct allocation {
    struct allocation *next;
    uint8_t *mapping, *start;
    size_t usable_bytes, bytes; /* of the mapping, before its guard page; from `start` */
    memory_kind kind;
    int device;
} allocation;

static allocation *allocations;
static size_t device_bytes[MAX_DEVICES];

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t rounded_up(size_t count, size_t unit)
{
    return (count + unit - 1) / unit * unit;
}

memory_kind memory_kind_of(const void *start, size_t bytes)
{
    TAKE_TURN;
    for (const allocation *a = allocations; a; a = a->next) {
        const size_t offset = (uintptr_t)start - (uintptr_t)a->start;
        if (offset <= a->bytes)
            return bytes <= a->bytes - offset && a->device == current_device() ? a->kind
                                                                               : MEMORY_NONE;
    }
    unsigned char is_resident;
    void *page = (uint8_t *)start - (uintptr_t)start % page_bytes();
    return mincore(page, 1, &is_resident) == 0 ? MEMORY_PAGEABLE : MEMORY_NONE;
}

void memory_admit_device(bool is_admitted)
{
    for (const allocation *a = allocations; a; a = a->next)
        if (a->kind == MEMORY_DEVICE)
            mprotect(a->mapping, a->usable_bytes, is_admitted ? PROT_READ | PROT_WRITE : PROT_NONE);
}

/* Whole pages of zeros are given back to the system, so a large cache takes no memory. */
void memory_fill(void *start, int value, size_t bytes)
{
    const size_t head = -(uintptr_t)start % page_bytes();
    if (value != 0 || bytes < head + POISONED_BYTES) {
        memset(start, value, bytes);
        return;
    }
    const size_t middle = (bytes - head) / page_bytes() * page_bytes();
    memset(start, 0, head);
    madvise((uint8_t *)start + head, middle, MADV_DONTNEED);
    memset((uint8_t *)start + head + middle, 0, bytes - head - middle);
}

static hipError_t allocate(void **pointer, size_t bytes, memory_kind kind)
{
    TAKE_TURN;
    *pointer = NULL;
    if (queue_is_capturing())
        return queue_finish();
    if (bytes == 0)
        return hipSuccess;
    if (kind == MEMORY_DEVICE && bytes > DEVICE_BYTES - device_bytes[current_device()])
        return hipErrorOutOfMemory;

    const size_t usable = rounded_up(bytes, page_bytes());
    allocation *a = malloc(sizeof *a);
    uint8_t *mapping = mmap(NULL, usable + page_bytes(), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!a || mapping == MAP_FAILED) {
        free(a);
        return hipErrorOutOfMemory;
    }
    uint8_t *start = mapping + usable - rounded_up(bytes, ALIGNMENT);
    memset(start, 0xFF, bytes < POISONED_BYTES ? bytes : POISONED_BYTES);
    const size_t open_bytes = kind == MEMORY_DEVICE ? 0 : usable;
    mprotect(mapping + open_bytes, usable + page_bytes() - open_bytes, PROT_NONE);

    *a = (allocation){allocations, mapping, start, usable, bytes, kind, current_device()};
    allocations = a;
    device_bytes[a->device] += kind == MEMORY_DEVICE ? bytes : 0;
    *pointer = start;
    return hipSuccess;
}

static hipError_t release(void *pointer, memory_kind kind)
{
    TAKE_TURN;
    const hipError_t finished = queue_finish();
    if (finished != hipSuccess)
        return finished;
    for (allocation **link = &allocations; *link; link = &(*link)->next) {
        allocation *a = *link;
        if (a->start != pointer || a->kind != kind)
            continue;
        munmap(a->mapping, a->usable_bytes + page_bytes());
        device_bytes[a->device] -= kind == MEMORY_DEVICE ? a->bytes : 0;
        *link = a->next;
        free(a);
        return hipSuccess;
    }
    return refuse(hipErrorInvalidValue, "freeing what was not allocated in that way");
}

hipError_t hipMalloc(void **ptr, size_t size)
{
    return allocate(ptr, size, MEMORY_DEVICE);
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned int flags)
{
    (void)flags;
    return allocate(ptr, size, MEMORY_PINNED);
}

hipError_t hipFree(void *ptr)
{
    return release(ptr, MEMORY_DEVICE);
}

hipError_t hipHostFree(void *ptr)
{
    return release(ptr, MEMORY_PINNED);
}

hipError_t hipMemGetInfo(size_t *free, size_t *total)
{
    *total = DEVICE_BYTES;
    *free = DEVICE_BYTES - device_bytes[current_device()];
    return hipSuccess;
}

hipError_t hipMemsetAsync(void *dst, int value, size_t sizeBytes, hipStream_t stream)
{
    if (memory_kind_of(dst, sizeBytes) != MEMORY_DEVICE)
        return refuse(hipErrorInvalidValue, "a fill outside device memory");
    return queue_add(stream, &(command){COMMAND_FILL, dst, .bytes = sizeBytes, .value = value});
}

/* With pageable memory, the copy is done when the call returns. */
hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream)
{
    const bool is_upload = kind == hipMemcpyHostToDevice;
    const memory_kind host = memory_kind_of(is_upload ? src : dst, sizeBytes);
    if ((!is_upload && kind != hipMemcpyDeviceToHost) ||
        memory_kind_of(is_upload ? dst : src, sizeBytes) != MEMORY_DEVICE ||
        (host != MEMORY_PINNED && host != MEMORY_PAGEABLE))
        return refuse(hipErrorInvalidValue, "a copy against its direction, or beyond its memory");
    const hipError_t added =
        queue_add(stream, &(command){COMMAND_COPY, dst, src, .bytes = sizeBytes});
    return added == hipSuccess && host == MEMORY_PAGEABLE ? queue_finish() : added;
}

hipError_t hipMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t stream)
{
    if (kind != hipMemcpyDeviceToDevice || !height || width > dpitch || width > spitch ||
        memory_kind_of(dst, (height - 1) * dpitch + width) != MEMORY_DEVICE ||
        memory_kind_of(src, (height - 1) * spitch + width) != MEMORY_DEVICE)
        return refuse(hipErrorInvalidValue, "a copy of rows beyond the device's memory");
    hipError_t result = hipSuccess;
    for (size_t row = 0; row < height && result == hipSuccess; row++)
        result = queue_add(stream, &(command){COMMAND_COPY, (uint8_t *)dst + row * dpitch,
                                              (const uint8_t *)src + row * spitch, .bytes = width});
    return result;
}
