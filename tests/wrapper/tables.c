#include "wrapper/tables.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

void wrapper_copy_tables(wrapper_tables *self, const tenon_backend *inner, const char *name)
{
    *self = (wrapper_tables){
        .backend = {.size = sizeof self->backend,
                    .name = name,
                    .version = inner->version,
                    .description = "Another plugin, wrapped for a test",
                    .options = self->options,
                    .device = &self->device,
                    .step = &self->step,
                    .cache = &self->cache,
                    .attention = &self->attention,
                    .gemm = &self->gemm,
                    .token = &self->token},
        .device = *inner->device,
        .step = *inner->step,
        .cache = *inner->cache,
        .attention = *inner->attention,
        .gemm = *inner->gemm,
        .token = *inner->token,
    };
    if (inner->graph) {
        self->graph = *inner->graph;
        self->backend.graph = &self->graph;
    }
    if (inner->ranks) {
        self->ranks = *inner->ranks;
        self->backend.ranks = &self->ranks;
    }
    for (const tenon_option *const *option = inner->options; option && *option; option++)
        wrapper_add_option(self, *option);
}

void wrapper_add_option(wrapper_tables *self, const tenon_option *option)
{
    size_t count = 0;
    while (self->options[count])
        count++;
    if (count == WRAPPER_MAX_OPTIONS)
        abort();
    self->options[count] = option;
}

void *wrapper_find_symbol(const char *path, const char *name)
{
    char whole[PATH_MAX];
    const char *build = getenv("TEST_BUILD_DIR");
    snprintf(whole, sizeof whole, "%s/%s", build ? build : ".", path);
    void *library = dlopen(whole, RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

const tenon_backend *wrapper_load_plugin(const char *path)
{
    const tenon_backend *(*entry)(void) = NULL;
    *(void **)&entry = wrapper_find_symbol(path, "tenon_backend_v1");
    return entry ? entry() : NULL;
}
