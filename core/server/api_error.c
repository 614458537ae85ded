#include "server/api_error.h"

#include <stdarg.h>

void api_fail(api_error *error, http_status status, const char *param, const char *format, ...)
{
    if (api_has_failed(error))
        return;
    error->status = status;
    snprintf(error->param, sizeof error->param, "%s", param ? param : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->cause.message, sizeof error->cause.message, format, arguments);
    va_end(arguments);
}

void api_fail_no_memory(api_error *error)
{
    api_fail(error, STATUS_UNAVAILABLE, NULL, "the server is out of memory: try again later");
}

bool api_check(api_error *error, const char *param, tenon_status status, const tenon_error *cause)
{
    if (status == TENON_ERROR_NO_MEMORY)
        api_fail_no_memory(error);
    else if (status != TENON_OK)
        API_REFUSE(error, param, "%s", cause->message);
    return status == TENON_OK;
}

static const char *type_name(http_status status)
{
    switch (status) {
    case STATUS_UNAUTHORIZED:
        return "AuthenticationError";
    case STATUS_NOT_FOUND:
        return "NotFoundError";
    case STATUS_TOO_MANY:
        return "RateLimitError";
    case STATUS_INTERNAL:
        return "InternalServerError";
    case STATUS_UNAVAILABLE:
        return "ServiceUnavailableError";
    default:
        return "BadRequestError";
    }
}

void api_error_emit(json_writer *out, const api_error *error)
{
    emit_object(out, NULL);
    emit_object(out, "error");
    emit_string(out, "message", error->cause.message);
    emit_string(out, "type", type_name(error->status));
    emit_string(out, "param", error->param[0] ? error->param : NULL);
    emit_integer(out, "code", error->status);
    emit_object_end(out);
    emit_object_end(out);
}
