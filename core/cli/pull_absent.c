/* Takes the place of the download code in a build without libcurl. */
#include "cli/pull.h"

tenon_status pull_model(const char *name, const char *revision, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                      "this build has no libcurl: install libcurl4-openssl-dev and libssl-dev and "
                      "build again, or run `hf download %s --revision %s`",
                      name, revision);
}
