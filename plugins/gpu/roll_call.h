/* device.probe for one vendor's GPUs. One that cannot be used is reported too, with its problem. */
#ifndef TENON_GPU_ROLL_CALL_H
#define TENON_GPU_ROLL_CALL_H

#include <tenon/backend.h>

enum {
    PCI_CLASS_DISPLAY = 0x03,
    PCI_CLASS_ACCELERATOR = 0x12,
};

typedef struct gpu_vendor {
    tenon_device_info unknown; /* what can be said of a GPU without its driver */
    unsigned long pci_vendor, pci_class;
    const char *const *visibility; /* variables that can hide every GPU; ends with NULL */
    tenon_status (*count)(int *count, tenon_error *error);
    tenon_status (*describe)(tenon_device_info *info, tenon_error *error); /* given its index */
} gpu_vendor;

tenon_status roll_call(const gpu_vendor *vendor, tenon_device_found *found, void *context,
                       tenon_error *error);

#endif
