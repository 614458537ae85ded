/* A command of the tenon program. Each has its own file, and a line in main.c's list. */
#ifndef TENON_CLI_COMMAND_H
#define TENON_CLI_COMMAND_H

#include "config/settings.h"

typedef struct cli_command {
    const char *name;    /* one word or two: "probe", "bench throughput" */
    const char *summary; /* one sentence */
    const char *operand; /* the setting or flag that a bare argument sets; or NULL */

    /* The settings that it takes as flags: whole sections, and others by name, ending with NULL.
     * All commands take [log] and --config. */
    unsigned sections;
    const char *const *settings;

    /* Its own flags, which hide settings of the same name, and the struct that they fill. */
    setting_table flags;
    size_t flags_size;

    /* Results go to standard output, which main flushes and checks. main prints the error, and
     * exits with 2 for TENON_ERROR_SETTING or 1 for any other. SIGPIPE is ignored, so a command
     * that streams stops once ferror(stdout) is set. */
    tenon_status (*run)(const tenon_settings *settings, const void *flags, tenon_error *error);
} cli_command;

extern const cli_command generate_command;
extern const cli_command serve_command;
extern const cli_command probe_command;
extern const cli_command config_command;
extern const cli_command bench_throughput_command;
extern const cli_command bench_latency_command;
extern const cli_command bench_serve_command;
extern const cli_command bench_kernels_command;
extern const cli_command conform_command;
extern const cli_command calibrate_command;
extern const cli_command perplexity_command;
extern const cli_command quantize_command;
extern const cli_command pull_command;

#endif
