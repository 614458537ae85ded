#include "roll_call.h"

#include <glob.h>
#include <stdlib.h>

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
static bool gpu_is_on_the_bus(const gpu_vendor *vendor)
{
    for (const char *const *name = vendor->visibility; *name; name++) {
        const char *visible = getenv(*name);
        if (visible && (visible[0] == '\0' || visible[0] == '-'))
            return false;
    }

    glob_t devices;
    bool found = false;
    if (glob("/sys/bus/pci/devices/*", 0, NULL, &devices) == 0)
        for (size_t i = 0; i < devices.gl_pathc && !found; i++)
            found = read_pci_number(devices.gl_pathv[i], "vendor") == vendor->pci_vendor &&
                    read_pci_number(devices.gl_pathv[i], "class") >> 16 == vendor->pci_class;
    globfree(&devices);
    return found;
}

static void note_problem(tenon_device_info *info, const tenon_error *problem)
{
    snprintf(info->problem, sizeof info->problem, "%.*s", (int)sizeof info->problem - 1,
             problem->message);
}

tenon_status roll_call(const gpu_vendor *vendor, tenon_device_found *found, void *context,
                       tenon_error *error)
{
    int count = 0;
    if (vendor->count(&count, error) != TENON_OK) {
        if (!gpu_is_on_the_bus(vendor))
            return TENON_ERROR_UNAVAILABLE;
        tenon_device_info info = vendor->unknown;
        note_problem(&info, error);
        found(context, &info);
    }

    for (int index = 0; index < count; index++) {
        tenon_device_info info = vendor->unknown;
        info.index = (uint32_t)index;
        if (vendor->describe(&info, error) != TENON_OK)
            note_problem(&info, error);
        found(context, &info);
    }
    return TENON_OK;
}
