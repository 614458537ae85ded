/* Splits the conversion of one large weight among a few short-lived threads. */
#ifndef TENON_CHECKPOINT_PARALLEL_H
#define TENON_CHECKPOINT_PARALLEL_H

#include "base/error.h"

/* Does the items from `first` up to `end`, beside other calls for other items. */
typedef tenon_status parallel_task(const void *job, size_t first, size_t end, tenon_error *error);

/* `bytes` is the size of the whole job; a small one stays on the calling thread. Of several
 * failures, the one with the lowest items is returned. */
tenon_status parallel_run(parallel_task *task, const void *job, size_t count, uint64_t bytes,
                          tenon_error *error);

#endif
