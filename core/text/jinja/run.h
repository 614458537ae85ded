/* One compilation or rendering: its memory, its bounds and its first failure.
 *
 * Nothing in this folder returns a status. After a failure every function still returns a harmless
 * value, such as an empty text, and jinja_spend says no, which ends all loops and recursion. */
#ifndef TENON_JINJA_RUN_H
#define TENON_JINJA_RUN_H

#include "base/error.h"

#include <time.h>

typedef struct jinja_value jinja_value;

typedef struct jinja_limits {
    size_t bytes;   /* below 4 GiB, which lets lengths be 32 bits wide */
    uint64_t steps; /* each about the work of evaluating one node */
    uint32_t depth; /* of nested syntax, calls and data together */
} jinja_limits;

/* Starts as {.limits = ..., .error = ...}, and ends with jinja_run_free. */
typedef struct jinja_run {
    jinja_limits limits, used;
    tenon_error *error;
    tenon_status status;
    bool raised;   /* the failure is the template's own raise_exception */
    uint32_t line; /* of the template, for errors; 0 outside it */
    time_t now;    /* for strftime_now */
    struct arena_block *blocks;
} jinja_run;

void jinja_run_free(jinja_run *run);

/* Not cleared, and lasts as long as the run. NULL only once the run has failed. */
void *jinja_allocate(jinja_run *run, size_t bytes);

/* These say whether the run may go on. */
bool jinja_spend(jinja_run *run, uint64_t steps);
bool jinja_spend_on_bytes(jinja_run *run, size_t copied_or_searched);
/* Each that succeeds is paired with a jinja_leave. */
bool jinja_enter(jinja_run *run);
void jinja_leave(jinja_run *run);

/* Both return an undefined value, and do nothing more if the run has already failed. jinja_fail is
 * for what Jinja2 rejects too; jinja_refuse names something that only this interpreter lacks. */
__attribute__((format(printf, 2, 3))) jinja_value jinja_fail(jinja_run *run, const char *format,
                                                             ...);
__attribute__((format(printf, 2, 3))) jinja_value jinja_refuse(jinja_run *run, const char *format,
                                                               ...);

#endif
