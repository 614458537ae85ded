/* One fault, among the chances for one that a run offers. */
#ifndef TENON_TESTS_FAULTS_FAULT_H
#define TENON_TESTS_FAULTS_FAULT_H

#include <tenon/backend.h>

#include <stdatomic.h>

typedef struct planned_fault {
    atomic_int countdown;       /* the chance that takes it from 1 to 0 fails; at 0 none does */
    const char *_Atomic victim; /* static: the call that failed; NULL until one has */

    /* For a plugin's calls. */
    tenon_status status;
    const tenon_device *_Atomic lost_device; /* after TENON_ERROR_DEVICE, all its calls fail */
    atomic_int live_object_count;            /* devices, and all that was made on them */
} planned_fault;

static inline bool fault_strikes(planned_fault *self, const char *call)
{
    if (self->countdown <= 0 || atomic_fetch_sub(&self->countdown, 1) != 1)
        return false;
    self->victim = call;
    return true;
}

/* In failing.so. */
extern TENON_EXPORT planned_fault call_fault;
/* In the program, for itself and for the cpu.so of this folder. */
extern TENON_EXPORT planned_fault allocation_fault;
/* Whether only the allocations of the program's first thread count. */
extern TENON_EXPORT bool allocation_fault_spares_threads;

#endif
