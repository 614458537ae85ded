#include "server/routes.h"

#include "config/text.h"
#include "server/job.h"
#include "server/status_routes.h"
#include "server/tokenizer_routes.h"

#include <inttypes.h>
#include <string.h>

static const endpoint completions = {
    .read = request_read_completion,
    .write = reply_write_completion,
    .id_prefix = "cmpl",
    .object = "text_completion",
    .chunk_object = "text_completion",
};

static const endpoint chat_completions = {
    .read = request_read_chat,
    .write = reply_write_chat,
    .id_prefix = "chatcmpl",
    .object = "chat.completion",
    .chunk_object = "chat.completion.chunk",
};

static const endpoint tokenize = {.answer = answer_tokenize};
static const endpoint detokenize = {.answer = answer_detokenize};

typedef struct route {
    const char *path; /* one that ends with a slash takes all that is below it */
    status_route *get;
    const endpoint *post;
    bool needs_no_key, needs_no_model;
} route;

static const route routes[] = {
    {"/v1/completions", .post = &completions},
    {"/v1/chat/completions", .post = &chat_completions},
    {"/v1/models", .get = get_models},
    {MODEL_PATH, .get = get_model},
    {"/tokenize", .post = &tokenize},
    {"/detokenize", .post = &detokenize},
    {"/tokenizer_info", .get = get_tokenizer_info},
    {"/health", .get = get_readiness, .needs_no_key = true},
    {"/health/ready", .get = get_readiness, .needs_no_key = true},
    {"/health/live", .get = get_liveness, .needs_no_key = true, .needs_no_model = true},
    {"/version", .get = get_version, .needs_no_key = true, .needs_no_model = true},
    {"/metrics", .get = get_metrics, .needs_no_key = true, .needs_no_model = true},
};

static const route *find_route(const char *path)
{
    for (const route *at = routes; at < routes + ARRAY_LENGTH(routes); at++)
        if (text_ends_with(at->path, "/") ? text_starts_with(path, at->path)
                                          : strcmp(path, at->path) == 0)
            return at;
    return NULL;
}

static void check_request(const service *owner, const route *target, exchange *client,
                          api_error *error)
{
    const enum evhttp_cmd_type method = exchange_method(client);
    const uint64_t max_bytes = owner->settings->max_request_bytes;
    if (!target->needs_no_key && !access_has_key(&owner->access, client)) {
        exchange_add_header(client, "WWW-Authenticate", "Bearer");
        api_fail(error, STATUS_UNAUTHORIZED, NULL,
                 "the API key is missing or wrong: send `Authorization: Bearer KEY`");
    } else if (!(method & (target->post ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        const char *allowed = target->post ? "POST" : "GET, HEAD";
        exchange_add_header(client, "Allow", allowed);
        api_fail(error, STATUS_WRONG_METHOD, NULL, "%s takes %s", target->path, allowed);
    } else if (!target->needs_no_model && owner->phase != PHASE_READY) {
        api_fail(error, STATUS_UNAVAILABLE, NULL, "%s",
                 owner->phase == PHASE_LOADING ? "the model is loading: try again later"
                                               : "the server is stopping: try another");
    } else if (evbuffer_get_length(exchange_body(client)) > max_bytes) {
        api_fail(error, STATUS_TOO_LARGE, NULL,
                 "the body is larger than max_request_bytes, %" PRIu64 ": split the request",
                 max_bytes);
    }
}

void routes_dispatch(service *owner, exchange *client)
{
    access_grant_origin(&owner->access, client);
    if (owner->phase >= PHASE_DRAINING)
        exchange_add_header(client, "Connection", "close");
    const route *target = find_route(exchange_path(client));
    if (!target) {
        exchange_refuse(client, STATUS_NOT_FOUND,
                        "there is no such route: the protocol's are under /v1, such as /v1/models");
        return;
    }
    if (exchange_method(client) == EVHTTP_REQ_OPTIONS) {
        exchange_reply(client, STATUS_NO_CONTENT, NULL, span_of(""));
        return;
    }

    api_error error = {0};
    check_request(owner, target, client, &error);
    if (api_has_failed(&error))
        exchange_reply_error(client, &error);
    else if (target->post)
        job_start(owner, target->post, client);
    else
        target->get(owner, client);
}
