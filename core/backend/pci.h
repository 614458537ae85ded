/* Sees an accelerator of any vendor without a driver, from its PCI class. */
#ifndef TENON_BACKEND_PCI_H
#define TENON_BACKEND_PCI_H

#include <stddef.h>

/* Describes the first, or leaves `description` empty. `folder` is NULL for the one in sysfs. */
void pci_find_accelerator(const char *folder, char *description, size_t size);

#endif
