/* Why a request was not served, as its client will be told. */
#ifndef TENON_SERVER_API_ERROR_H
#define TENON_SERVER_API_ERROR_H

#include "server/json_writer.h"

typedef enum http_status {
    STATUS_NONE = 0,
    STATUS_OK = 200,
    STATUS_NO_CONTENT = 204,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_NOT_FOUND = 404,
    STATUS_WRONG_METHOD = 405,
    STATUS_TOO_LARGE = 413,
    STATUS_TOO_MANY = 429,
    STATUS_INTERNAL = 500,
    STATUS_UNAVAILABLE = 503,
    STATUS_LIMIT,
} http_status;

/* Starts as {0}, and keeps the first failure, so a run of steps needs one check at its end. */
typedef struct api_error {
    http_status status;
    char param[64]; /* the field at fault, or empty */
    tenon_error cause;
} api_error;

static inline bool api_has_failed(const api_error *error)
{
    return error->status != STATUS_NONE;
}

/* `param` may be NULL. */
__attribute__((format(printf, 4, 5))) void api_fail(api_error *error, http_status status,
                                                    const char *param, const char *format, ...);
#define API_REFUSE(error, param, ...) api_fail((error), STATUS_BAD_REQUEST, (param), __VA_ARGS__)
void api_fail_no_memory(api_error *error);

/* Takes over the failure of a call into the core. Returns whether `status` is TENON_OK. */
bool api_check(api_error *error, const char *param, tenon_status status, const tenon_error *cause);

void api_error_emit(json_writer *out, const api_error *error);

#endif
