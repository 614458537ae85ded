/* What tenon probe found, for people and for programs. */
#ifndef TENON_CLI_PROBE_REPORT_H
#define TENON_CLI_PROBE_REPORT_H

#include "backend/survey.h"

/* A model's memory under the chosen types, before any padding or workspace of the plugin. */
typedef struct model_sizes {
    const char *architecture;
    uint64_t parameter_count, weight_bytes;
    uint64_t cache_bytes_per_token;
    uint32_t max_length;
} model_sizes;

typedef struct probe_report {
    const backend_survey *survey;
    const model_sizes *model; /* NULL without a model or without a choice */
    const char *failure;      /* NULL if start-up would go on */
} probe_report;

void probe_print_text(const probe_report *report);
tenon_status probe_print_json(const probe_report *report, tenon_error *error);

#endif
