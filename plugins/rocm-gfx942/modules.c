/* The embedded code objects, and gpu.h's calls on their kernels. */
#include "gpu.h"

#include <string.h>

#define MODULES(X) X(common) X(attention) X(product)

#define EMBED(module)                                                                              \
    __asm__(".pushsection .rodata\n.balign 4096\ncode_" #module ":\n"                              \
            ".incbin \"gfx942/" #module ".hsaco\"\n.popsection");                                  \
    extern const uint8_t code_##module[] __attribute__((visibility("hidden")));
#define LIST(module) {#module, code_##module},

MODULES(EMBED)

tenon_status gpu_load_module(const gpu_context *gpu, const char *name, gpu_module *module,
                             tenon_error *error)
{
    static const struct {
        const char *name;
        const uint8_t *code;
    } objects[] = {MODULES(LIST)};

    TENON_TRY(gpu_enter(gpu, error));
    for (size_t i = 0; i < ARRAY_LENGTH(objects); i++)
        if (strcmp(objects[i].name, name) == 0)
            return HIP_STATUS(hipModuleLoadData(module, objects[i].code), "load the kernels");
    return TENON_FAIL(error, TENON_ERROR_INVALID, "there is no module %s", name);
}

void gpu_unload_module(const gpu_context *gpu, gpu_module module)
{
    if (module && gpu_settle(gpu))
        (void)hip.hipModuleUnload(module);
}

tenon_status gpu_find_kernel(const gpu_context *gpu, gpu_module module, const char *name,
                             gpu_kernel *kernel, tenon_error *error)
{
    char action[96];
    snprintf(action, sizeof action, "find the kernel %s", name);
    TENON_TRY(gpu_enter(gpu, error));
    return HIP_STATUS(hipModuleGetFunction(kernel, module, name), action);
}

/* The runtime copies the arguments before it returns, in a capture too. */
tenon_status gpu_launch(const gpu_context *gpu, const launch *what, tenon_error *error)
{
    void *arguments[] = {(void *)what->params};
    return HIP_STATUS(hipModuleLaunchKernel(what->kernel, what->blocks, larger(what->blocks_y, 1),
                                            1, what->threads, larger(what->threads_y, 1), 1,
                                            what->shared_bytes, gpu->stream, arguments, NULL),
                      "launch a kernel");
}
