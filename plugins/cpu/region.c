#include "region.h"

#include <sys/mman.h>

bool region_map(region *mapped, size_t bytes)
{
    bytes = MAX(bytes, 1);
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return false;
    *mapped = (region){.base = base, .bytes = bytes};
    return true;
}

void region_prefer_huge_pages(const region *mapped)
{
    (void)madvise(mapped->base, mapped->bytes, MADV_HUGEPAGE);
}

void region_unmap(region *mapped)
{
    if (mapped->base)
        munmap(mapped->base, mapped->bytes);
    *mapped = (region){0};
}
