#include "backend/pci.h"

#include "base/file.h"

#include <dirent.h>
#include <stdlib.h>

/* Display adapters (0x0300) are left out: nearly every machine has one. */
enum {
    CLASS_3D_CONTROLLER = 0x0302,
    CLASS_PROCESSING_ACCELERATOR = 0x1200,
};

/* 0 if the attribute cannot be read. */
static unsigned long read_attribute(const char *folder, const char *address, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s/%s", folder, address, name) >= PATH_MAX)
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char text[32];
    const unsigned long value = fgets(text, sizeof text, file) ? strtoul(text, NULL, 16) : 0;
    fclose(file);
    return value;
}

void pci_find_accelerator(const char *folder, char *description, size_t size)
{
    description[0] = '\0';
    folder = folder ? folder : "/sys/bus/pci/devices";
    DIR *devices = opendir(folder);
    if (!devices)
        return;

    for (const struct dirent *entry = readdir(devices); entry; entry = readdir(devices)) {
        const char *address = entry->d_name;
        const unsigned long class_code = read_attribute(folder, address, "class") >> 8;
        if (class_code == CLASS_3D_CONTROLLER || class_code == CLASS_PROCESSING_ACCELERATOR) {
            snprintf(description, size, "PCI device %.32s [%04lx:%04lx]", address,
                     read_attribute(folder, address, "vendor"),
                     read_attribute(folder, address, "device"));
            break;
        }
    }
    closedir(devices);
}
