/* Marks in the queue, on a ring of events. */
#ifndef TENON_CUDA_MARKS_H
#define TENON_CUDA_MARKS_H

#include "gpu.h"

enum {
    MARK_EVENTS = 64
};

typedef struct cuda_marks {
    CUevent events[MARK_EVENTS];
    uint64_t issued, reached;
} cuda_marks;

tenon_status marks_create(cuda_marks *marks, tenon_error *error);
void marks_destroy(cuda_marks *marks);
tenon_status marks_issue(cuda_marks *marks, const cuda_gpu *gpu, uint64_t *mark,
                         tenon_error *error);
tenon_status marks_wait(cuda_marks *marks, const cuda_gpu *gpu, uint64_t mark, uint32_t timeout_ms,
                        tenon_error *error);

#endif
