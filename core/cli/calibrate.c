/* tenon calibrate: measures keys and values on a text, and writes a file of KV scales. */
#include "base/log.h"
#include "checkpoint/kv_scales_file.h"
#include "cli/command.h"
#include "cli/scales/calibration.h"
#include "cli/scales/draft.h"

#include <sys/stat.h>

#define DRAFT_NAME "kv_scales.json"

typedef struct calibrate_flags {
    corpus_flags corpus;
    const char *output;
    bool key_offsets;
} calibrate_flags;

static const setting_row rows[] = {
    CORPUS_FLAG_ROWS(calibrate_flags, "A few thousand tokens like those that will be served."),
    {.name = "output",
     .offset = offsetof(calibrate_flags, output),
     .type = SETTING_TEXT,
     .placeholder = "FILE",
     .form = "a path",
     .help = "Where the scales go. Only an earlier file of this command is ever replaced."},
    {.name = "key_offsets",
     .offset = offsetof(calibrate_flags, key_offsets),
     .type = SETTING_BOOLEAN,
     .default_value = "true",
     .help = "Also write each head's mean key, which the cache takes off before it rounds. Turn "
             "this off for a plugin that cannot."},
};

static tenon_status check_replaceable(const char *path, tenon_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0) ||
        kv_scales_is_own_file(path))
        return TENON_OK;
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "%s exists, and tenon calibrate did not write it: give --output another name",
                      path);
}

static tenon_status write_scales(draft *output, const model_config *config, const kv_scales *scales,
                                 tenon_error *error)
{
    FILE *stream = NULL;
    TENON_TRY(draft_begin(output, error));
    TENON_TRY(draft_open_file(output, DRAFT_NAME, &stream, error));
    kv_scales_write_file(scales, config, stream);
    TENON_TRY(draft_close_file(output, error));
    TENON_TRY(check_replaceable(output->target, error));
    return draft_publish_file(output, DRAFT_NAME, error);
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const calibrate_flags *flags = values;
    draft output;
    TENON_TRY(draft_plan(flags->output, &output, error));
    TENON_TRY(check_replaceable(output.target, error));

    model_config config;
    kv_scales scales;
    const calibration_goal goal =
        flags->key_offsets ? CALIBRATE_SCALES_AND_KEY_OFFSETS : CALIBRATE_SCALES;
    tenon_status status = calibration_run(settings, &flags->corpus, goal, &config, &scales, error);
    if (status == TENON_OK)
        status = write_scales(&output, &config, &scales, error);
    draft_end(&output);
    kv_scales_destroy(&scales);
    if (status == TENON_OK)
        log_write(TENON_LOG_INFO, "use them with --kv-cache-dtype fp8 --quantization-param-path %s",
                  flags->output);
    return status;
}

const cli_command calibrate_command = {
    .name = "calibrate",
    .summary = "Measure keys and values on a text, and write scales for an FP8 cache.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND,
    .flags = {rows, ARRAY_LENGTH(rows)},
    .flags_size = sizeof(calibrate_flags),
    .run = run,
};
