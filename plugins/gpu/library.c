#include "library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static tenon_status fill_table(library *wanted, tenon_error *error)
{
    const int mode = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    void *handle = dlopen(wanted->file, mode);
    if (!handle) {
        tenon_error_format(error, "%s; %s", dlerror(), wanted->remedy);
        handle = wanted->other_path ? dlopen(wanted->other_path, mode) : NULL;
        if (!handle)
            return TENON_ERROR_UNAVAILABLE;
    }

    for (size_t i = 0; i < wanted->symbol_count; i++) {
        void *function = dlsym(handle, wanted->symbols[i]);
        if (!function)
            return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE, "%s is too old to have %s; %s",
                              wanted->file, wanted->symbols[i], wanted->remedy);
        memcpy((char *)wanted->table + i * sizeof function, &function, sizeof function);
    }
    wanted->is_open = true;
    return TENON_OK;
}

tenon_status library_open(library *wanted, tenon_error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    const tenon_status status = wanted->is_open ? TENON_OK : fill_table(wanted, error);
    pthread_mutex_unlock(&lock);
    return status;
}
