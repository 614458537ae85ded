/* What a sweep runs again and again. Each takes an INI file, and leaves nothing behind. */
#ifndef TENON_TESTS_FAULTS_WORKLOAD_H
#define TENON_TESTS_FAULTS_WORKLOAD_H

#include <tenon/backend.h>

typedef struct workload_result {
    uint64_t digest;     /* of every token that was generated, whatever their order in time */
    uint32_t open_count; /* completions that were accepted and got no end */
    bool has_lost_request;
    tenon_error complaint; /* the first warning in the log, or failure of a single request */
} workload_result;

typedef tenon_status workload(const char *ini, workload_result *result, tenon_error *error);

/* Opens an engine, and runs requests that share, copy and swap blocks if its cache is small. */
workload workload_generate;
/* Runs conformance cases with the calls that no engine makes. Its digest is how many passed. */
workload workload_conform;
/* Starts a server, and stops it once it is ready. */
workload workload_serve;

#endif
