/* Takes the place of the download code in a build without libcurl. */
#include "cli/pull/pull.h"

tenon_status pull_model(hub_model model, load_format format, tenon_error *error)
{
    (void)format;
    return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                      "this build has no libcurl: install libcurl4-openssl-dev and libssl-dev and "
                      "build again, or run `hf download %s --revision %s`",
                      model.name, hub_revision(model));
}
