/* A plugin that calls a function which nothing defines. */
#include <tenon/backend.h>

const tenon_backend *acme_driver_table(void);

const tenon_backend *tenon_backend_v1(void)
{
    return acme_driver_table();
}
