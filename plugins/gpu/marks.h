/* Marks in the queue, on a ring of events. */
#ifndef TENON_GPU_MARKS_H
#define TENON_GPU_MARKS_H

#include "gpu.h"

enum {
    MARK_EVENTS = 64
};

typedef struct gpu_marks {
    gpu_event events[MARK_EVENTS];
    uint64_t issued, reached;
} gpu_marks;

tenon_status marks_create(gpu_marks *marks, tenon_error *error);
void marks_destroy(gpu_marks *marks);
tenon_status marks_issue(gpu_marks *marks, const gpu_context *gpu, uint64_t *mark,
                         tenon_error *error);
tenon_status marks_wait(gpu_marks *marks, const gpu_context *gpu, uint64_t mark,
                        uint32_t timeout_ms, tenon_error *error);

#endif
