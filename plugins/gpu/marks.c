#include "marks.h"

#include <inttypes.h>
#include <time.h>

tenon_status marks_create(gpu_marks *marks, tenon_error *error)
{
    for (int i = 0; i < MARK_EVENTS; i++)
        TENON_TRY(gpu_event_create(&marks->events[i], error));
    return TENON_OK;
}

void marks_destroy(gpu_marks *marks)
{
    for (int i = 0; i < MARK_EVENTS; i++)
        gpu_event_destroy(marks->events[i]);
}

tenon_status marks_issue(gpu_marks *marks, const gpu_context *gpu, uint64_t *mark,
                         tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    *mark = ++marks->issued;
    return gpu_event_record(gpu, marks->events[*mark % MARK_EVENTS], error);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* No driver has a wait with a deadline, so this polls: hotly at first, then between naps that
 * the step already queued behind this one hides. An event that was reused stands for later work. */
tenon_status marks_wait(gpu_marks *marks, const gpu_context *gpu, uint64_t mark,
                        uint32_t timeout_ms, tenon_error *error)
{
    if (mark > marks->issued)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "mark %" PRIu64 " was never issued", mark);
    if (mark <= marks->reached)
        return TENON_OK;

    TENON_TRY(gpu_enter(gpu, error));
    const double start = now_ms();
    for (;;) {
        bool is_reached = false;
        TENON_TRY(gpu_event_poll(marks->events[mark % MARK_EVENTS], &is_reached, error));
        if (is_reached)
            break;
        const double waited = now_ms() - start;
        if (timeout_ms != UINT32_MAX && waited >= timeout_ms)
            return TENON_FAIL(error, TENON_ERROR_TIMEOUT, "the GPU did not finish within %u ms",
                              timeout_ms);
        if (waited > 20)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    marks->reached = mark;
    return TENON_OK;
}
