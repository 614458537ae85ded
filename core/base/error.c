#include "base/error.h"

void error_prefix(tenon_error *error, const char *format, ...)
{
    const tenon_error cause = *error;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    tenon_error_format(error, "%s: %s", context, cause.message);
}
