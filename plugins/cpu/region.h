/* Zeroed memory that the system commits page by page, as it is first written. */
#ifndef TENON_CPU_REGION_H
#define TENON_CPU_REGION_H

#include "common.h"

typedef struct region {
    uint8_t *base;
    size_t bytes;
} region;

bool region_map(region *mapped, size_t bytes);
/* Pages are then committed 2 MiB or so at a time, where the system allows it. */
void region_prefer_huge_pages(const region *mapped);
/* Accepts a zeroed region, and leaves one. */
void region_unmap(region *mapped);

#endif
