#include "blas.h"
#include "driver.h"
#include "objects.h"
#include "roll_call.h"

static tenon_status count_devices(int *count, tenon_error *error)
{
    TENON_TRY(driver_open_for_probing(error));
    const CUresult started = driver.cuInit(0);
    if (started == CUDA_ERROR_NO_DEVICE)
        return TENON_OK;
    TENON_TRY(driver_check(started, "start the NVIDIA driver", error));
    DRIVER_TRY(cuDeviceGetCount(count), "count the GPUs");
    return TENON_OK;
}

enum {
    TOOLKIT_MAJOR = CUDA_VERSION / 1000,
    TOOLKIT_MINOR = CUDA_VERSION % 1000 / 10,
    OLDEST_TOOLKIT_MAJOR = 12,
};

static tenon_status refuse_driver(int version, bool needs_ptx, tenon_error *error)
{
    const int major = version / 1000;
    char wanted[48], alternative[48] = "";
    if (needs_ptx || TOOLKIT_MAJOR > 13)
        snprintf(wanted, sizeof wanted, "a driver for CUDA %d.%d", TOOLKIT_MAJOR, TOOLKIT_MINOR);
    else
        snprintf(wanted, sizeof wanted, "driver %d", TOOLKIT_MAJOR == 12 ? 525 : 580);
    if (!needs_ptx && major >= OLDEST_TOOLKIT_MAJOR)
        snprintf(alternative, sizeof alternative, ", or build Tenon with CUDA %d", major);
    return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                      "the NVIDIA driver is too old: it is for CUDA %d.%d, and this plugin for "
                      "CUDA %d.%d; install %s or later%s",
                      major, version % 1000 / 10, TOOLKIT_MAJOR, TOOLKIT_MINOR, wanted,
                      alternative);
}

/* Machine code runs on any driver of the toolkit's major version. PTX, which GPUs after Hopper
 * need, takes a driver at least as new as the toolkit. */
static tenon_status check_software(bool needs_ptx, tenon_error *error)
{
    int version = 0;
    DRIVER_TRY(cuDriverGetVersion(&version), "read the driver's version");
    if (version < (needs_ptx ? CUDA_VERSION : TOOLKIT_MAJOR * 1000))
        return refuse_driver(version, needs_ptx, error);
    TENON_TRY(driver_open(error));
    return blas_open_library(error);
}

static tenon_status describe(tenon_device_info *info, tenon_error *error)
{
    const char *action = "describe the GPU";
    CUdevice device = 0;
    int major = 0, minor = 0;
    size_t bytes = 0;
    DRIVER_TRY(cuDeviceGet(&device, (int)info->index), action);
    DRIVER_TRY(cuDeviceGetName(info->name, sizeof info->name, device), action);
    DRIVER_TRY(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
               action);
    DRIVER_TRY(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
               action);
    DRIVER_TRY(cuDeviceTotalMem(&bytes, device), action);
    snprintf(info->architecture, sizeof info->architecture, "%d.%d", major, minor);
    info->memory_bytes = bytes;
    return check_software(major > 9, error);
}

tenon_status device_probe(const tenon_host *host, tenon_device_found *found, void *context,
                          tenon_error *error)
{
    const gpu_vendor nvidia = {
        .unknown = {.size = sizeof(tenon_device_info), .kind = "cuda", .name = "NVIDIA GPU"},
        .pci_vendor = 0x10DE,
        .pci_class = PCI_CLASS_DISPLAY,
        .visibility = (const char *const[]){"CUDA_VISIBLE_DEVICES", NULL},
        .count = count_devices,
        .describe = describe,
    };
    (void)host;
    return roll_call(&nvidia, found, context, error);
}
