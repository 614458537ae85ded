/* Failures travel as a tenon_status and one sentence that names the cause and the remedy. */
#ifndef TENON_BASE_ERROR_H
#define TENON_BASE_ERROR_H

#include <tenon/backend.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define FAIL_NO_MEMORY(error, what)                                                                \
    TENON_FAIL((error), TENON_ERROR_NO_MEMORY, "out of host memory for %s", (what))

/* Puts "<context>: " before the sentence. */
__attribute__((format(printf, 2, 3))) void error_prefix(tenon_error *error, const char *format,
                                                        ...);

#endif
