/* What this process may use of the machine. `root` is put before every path of /proc and /sys,
 * and is "" outside tests. */
#ifndef TENON_CPU_MACHINE_H
#define TENON_CPU_MACHINE_H

#include "common.h"

/* Physical cores in the affinity mask, within the cgroups' quotas; at least 1. */
uint32_t machine_core_count(const char *root);
/* Within the limits of the cgroups and on the address space. The page cache counts as free. */
void machine_memory(const char *root, uint64_t *total_bytes, uint64_t *free_bytes);
/* Leaves `name` alone if the system gives none. */
void machine_processor_name(const char *root, char *name, size_t size);

#endif
