/* A plugin of a major version that does not exist yet. */
#include <tenon/backend.h>

TENON_EXPORT const tenon_backend *tenon_backend_v2(void);

const tenon_backend *tenon_backend_v2(void)
{
    return NULL;
}
