/* cuda-sm90, for timing its products as cuBLASLt's are timed: on input that is already in FP8.
 *
 * The ABI takes 16-bit rows. This is the plugin's own code, linked so that graphs leave out the
 * kernel that rounds them. `tenon bench kernels` runs each call once before it captures any, so the
 * products still read rows that were rounded properly. For any other use its results are wrong. */
#include "device.h"

/* The linker's --wrap gives these names. */
tenon_status real_launch(const gpu_context *gpu, const launch *what,
                         tenon_error *error) __asm__("__real_gpu_launch");
tenon_status launch_bare(const gpu_context *gpu, const launch *what,
                         tenon_error *error) __asm__("__wrap_gpu_launch");
tenon_status real_begin(const gpu_context *gpu,
                        tenon_error *error) __asm__("__real_gpu_capture_begin");
tenon_status begin_capture(const gpu_context *gpu,
                           tenon_error *error) __asm__("__wrap_gpu_capture_begin");
tenon_status real_end(const gpu_context *gpu, tenon_graph **graph,
                      tenon_error *error) __asm__("__real_gpu_capture_end");
tenon_status end_capture(const gpu_context *gpu, tenon_graph **graph,
                         tenon_error *error) __asm__("__wrap_gpu_capture_end");

static _Thread_local bool is_capturing;

tenon_status begin_capture(const gpu_context *gpu, tenon_error *error)
{
    is_capturing = true;
    return real_begin(gpu, error);
}

tenon_status end_capture(const gpu_context *gpu, tenon_graph **graph, tenon_error *error)
{
    is_capturing = false;
    return real_end(gpu, graph, error);
}

tenon_status launch_bare(const gpu_context *gpu, const launch *what, tenon_error *error)
{
    _Static_assert(offsetof(tenon_device, gpu) == 0, "a device starts with its context");
    const tenon_device *device = (const tenon_device *)gpu;
    const bool rounds = what->kernel == device->kernels.prepare_operand ||
                        what->kernel == device->kernels.prepare_plain_operand;
    return is_capturing && rounds ? TENON_OK : real_launch(gpu, what, error);
}
