/* The pace at which a long command logs how far it is. */
#ifndef TENON_CLI_PROGRESS_H
#define TENON_CLI_PROGRESS_H

#include "base/clock.h"

#include <stdbool.h>

#define PROGRESS_SECONDS 10.0

/* If a line is due, moves `reported_at` to now. */
static inline bool progress_is_due(double *reported_at)
{
    const double now = clock_seconds();
    if (now - *reported_at < PROGRESS_SECONDS)
        return false;
    *reported_at = now;
    return true;
}

#endif
