#include "blas.h"
#include "driver.h"
#include "support.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum {
    PCI_VENDOR_NVIDIA = 0x10DE,
    PCI_CLASS_DISPLAY = 0x03,
};

static unsigned long read_pci_number(const char *device, const char *name)
{
    char path[256], text[32] = "";
    snprintf(path, sizeof path, "%s/%s", device, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const bool is_read = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    return is_read ? strtoul(text, NULL, 16) : 0;
}

/* Without a driver, only the bus can tell a machine with no GPU from one that is set up wrong. */
static bool gpu_is_on_the_bus(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (visible[0] == '\0' || visible[0] == '-'))
        return false;

    glob_t devices;
    bool found = false;
    if (glob("/sys/bus/pci/devices/*", 0, NULL, &devices) == 0)
        for (size_t i = 0; i < devices.gl_pathc && !found; i++)
            found = read_pci_number(devices.gl_pathv[i], "vendor") == PCI_VENDOR_NVIDIA &&
                    read_pci_number(devices.gl_pathv[i], "class") >> 16 == PCI_CLASS_DISPLAY;
    globfree(&devices);
    return found;
}

static tenon_status count_devices(int *count, tenon_error *error)
{
    TENON_TRY(driver_open(error));
    const CUresult started = driver.cuInit(0);
    if (started == CUDA_ERROR_NO_DEVICE)
        return TENON_OK;
    TENON_TRY(driver_check(started, "start the NVIDIA driver", error));
    DRIVER_TRY(cuDeviceGetCount(count), "count the GPUs");
    return TENON_OK;
}

static tenon_status check_software(tenon_error *error)
{
    int version = 0;
    DRIVER_TRY(cuDriverGetVersion(&version), "read the driver's version");
    if (version / 1000 < CUDA_VERSION / 1000)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "the NVIDIA driver is for CUDA %d.%d and this plugin for CUDA %d; update "
                          "the driver, or build Tenon with the older toolkit",
                          version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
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
    return check_software(error);
}

static void note_problem(tenon_device_info *info, const tenon_error *problem)
{
    snprintf(info->problem, sizeof info->problem, "%.*s", (int)sizeof info->problem - 1,
             problem->message);
}

tenon_status cuda_probe(const tenon_host *host, tenon_device_found *found, void *context,
                        tenon_error *error)
{
    (void)host;
    const tenon_device_info unknown = {
        .size = sizeof unknown, .kind = "cuda", .name = "NVIDIA GPU"};
    int count = 0;
    if (count_devices(&count, error) != TENON_OK) {
        if (!gpu_is_on_the_bus())
            return TENON_ERROR_UNAVAILABLE;
        tenon_device_info info = unknown;
        note_problem(&info, error);
        found(context, &info);
    }

    for (int index = 0; index < count; index++) {
        tenon_device_info info = unknown;
        info.index = (uint32_t)index;
        if (describe(&info, error) != TENON_OK)
            note_problem(&info, error);
        found(context, &info);
    }
    return TENON_OK;
}
