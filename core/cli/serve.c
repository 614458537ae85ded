/* tenon serve: the OpenAI-compatible server. */
#include "base/log.h"
#include "cli/command.h"
#include "server/server.h"

#include <stdlib.h>

static tenon_status run(const tenon_settings *settings, const void *flags, tenon_error *error)
{
    (void)flags;
    bool is_stuck = false;
    const tenon_status status = server_run(settings, &is_stuck, error);
    if (!is_stuck)
        return status;

    /* Returning would free memory, and unload libraries, under a thread that still runs. */
    if (status != TENON_OK)
        log_write(TENON_LOG_ERROR, "%s", error->message);
    _Exit(status == TENON_OK ? EXIT_SUCCESS : EXIT_FAILURE);
}

const cli_command serve_command = {
    .name = "serve",
    .summary = "Serve a model over the OpenAI protocol.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND | SECTION_SERVER,
    .run = run,
};
