#include "marks.h"

#include <inttypes.h>
#include <time.h>

tenon_status marks_create(cuda_marks *marks, tenon_error *error)
{
    for (int i = 0; i < MARK_EVENTS; i++)
        DRIVER_TRY(cuEventCreate(&marks->events[i], CU_EVENT_DISABLE_TIMING), "create an event");
    return TENON_OK;
}

void marks_destroy(cuda_marks *marks)
{
    for (int i = 0; i < MARK_EVENTS; i++)
        if (marks->events[i])
            driver.cuEventDestroy(marks->events[i]);
}

tenon_status marks_issue(cuda_marks *marks, const cuda_gpu *gpu, uint64_t *mark, tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    *mark = ++marks->issued;
    DRIVER_TRY(cuEventRecord(marks->events[*mark % MARK_EVENTS], gpu->stream), "record an event");
    return TENON_OK;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* The driver has no wait with a deadline, so this polls: hotly at first, then between naps that
 * the step already queued behind this one hides. An event that was reused stands for later work. */
tenon_status marks_wait(cuda_marks *marks, const cuda_gpu *gpu, uint64_t mark, uint32_t timeout_ms,
                        tenon_error *error)
{
    if (mark > marks->issued)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "mark %" PRIu64 " was never issued", mark);
    if (mark <= marks->reached)
        return TENON_OK;

    TENON_TRY(gpu_enter(gpu, error));
    const double start = now_ms();
    CUresult result;
    while ((result = driver.cuEventQuery(marks->events[mark % MARK_EVENTS])) ==
           CUDA_ERROR_NOT_READY) {
        const double waited = now_ms() - start;
        if (timeout_ms != UINT32_MAX && waited >= timeout_ms)
            return TENON_FAIL(error, TENON_ERROR_TIMEOUT, "the GPU did not finish within %u ms",
                              timeout_ms);
        if (waited > 20)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    TENON_TRY(driver_check(result, "finish the queued work", error));
    marks->reached = mark;
    return TENON_OK;
}
