#include "config.h"

#include "cli/pull/download.h"

#include "base/log.h"
#include "base/text_file.h"
#include "checkpoint/hub.h"
#include "config/text.h"
#include "config/value.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    FRUITLESS_ATTEMPTS = 3,
    STALL_SECONDS = 60,
    TOKEN_BYTES = 4096,
    HTTP_PARTIAL_CONTENT = 206,
};

struct hub_client {
    CURL *curl;
    const char *endpoint;
    bool has_token;
    char curl_message[CURL_ERROR_SIZE];
};

/* One request. */
typedef struct transfer {
    hub_client *client;
    download *job;
    uint64_t received; /* of this reply's body */
    tenon_status status;
    tenon_error *error;
} transfer;

/* From HF_TOKEN, or the file that `hf auth login` writes. Left empty if there is none. */
static tenon_status read_token(char token[TOKEN_BYTES], tenon_error *error)
{
    const char *given = value_of_variable("HF_TOKEN"), *path = value_of_variable("HF_TOKEN_PATH");
    char home[PATH_MAX], standard_path[PATH_MAX];
    if (!path && hub_home(home, error) == TENON_OK &&
        path_join(standard_path, home, "token", error) == TENON_OK && path_is_file(standard_path))
        path = standard_path;
    text_file file = {0};
    if (!given && path)
        TENON_TRY(text_file_read(path, &file, error));
    if (given || file.bytes)
        snprintf(token, TOKEN_BYTES, "%s", given ? given : file.bytes);
    free(file.bytes);

    const char *trimmed = text_trim(token);
    if (strpbrk(trimmed, " \t\r\n"))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "the token in %s holds white space: copy it again",
                          given ? "HF_TOKEN" : path);
    memmove(token, trimmed, strlen(trimmed) + 1);
    return TENON_OK;
}

static long response_code(const hub_client *client)
{
    long code = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static size_t take_body(char *bytes, size_t one, size_t count, void *context)
{
    (void)one;
    transfer *self = context;
    download *job = self->job;
    /* A server that ignores the range starts again from the first byte. */
    const uint64_t position =
        response_code(self->client) == HTTP_PARTIAL_CONTENT ? job->offset : self->received;
    self->received += count;
    if (position + count <= job->offset)
        return count;
    const text_span fresh = span_slice((text_span){bytes, count}, job->offset - position, count);
    self->status = job->take(job->context, job->offset, fresh, self->error);
    job->offset += fresh.length;
    return self->status == TENON_OK ? count : 0;
}

/* Keeps only the query of a link, so that the token never follows one to another host. */
static size_t take_header(char *bytes, size_t one, size_t count, void *context)
{
    (void)one;
    const transfer *self = context;
    const text_span line = {bytes, count};
    size_t end = span_find(line, 0, span_of(">; rel=\"next\""));
    if (end == count || strncasecmp(bytes, "link:", strlen("link:")) != 0)
        return count;
    const char *query = memrchr(bytes, '?', end);
    if (query)
        snprintf(self->job->next_query, URL_BYTES, "%.*s", (int)(bytes + end - query), query);
    return count;
}

static void configure(hub_client *self, const char *token)
{
    CURL *curl = self->curl;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tenon/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, self->curl_message);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    const char *authorities = value_of_variable("SSL_CERT_FILE");
    if (authorities)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    /* libcurl withholds it from any other host that a redirect names. */
    if (self->has_token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
}

tenon_status hub_client_open(hub_client **opened, tenon_error *error)
{
    *opened = NULL;
    const char *endpoint = value_of_variable("HF_ENDPOINT");
    endpoint = endpoint ? endpoint : "https://huggingface.co";
    if (!span_starts_with(span_of(endpoint), span_of("https://")) &&
        !span_starts_with(span_of(endpoint), span_of("http://")))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "HF_ENDPOINT must start with https:// or http://");
    char token[TOKEN_BYTES] = "";
    TENON_TRY(read_token(token, error));

    hub_client *self = calloc(1, sizeof *self);
    if (!self || !(self->curl = curl_easy_init())) {
        free(self);
        return FAIL_NO_MEMORY(error, "libcurl");
    }
    self->endpoint = endpoint;
    self->has_token = token[0] != '\0';
    configure(self, token);
    *opened = self;
    return TENON_OK;
}

void hub_client_close(hub_client *self)
{
    if (self)
        curl_easy_cleanup(self->curl);
    free(self);
}

tenon_status hub_client_url(hub_client *self, char url[URL_BYTES], const char *prefix,
                            const char *last, tenon_error *error)
{
    char *escaped = curl_easy_escape(self->curl, last, 0);
    if (!escaped)
        return FAIL_NO_MEMORY(error, "a URL");
    const char *slash = self->endpoint[strlen(self->endpoint) - 1] == '/' ? "" : "/";
    const int length =
        snprintf(url, URL_BYTES, "%s%s%s/%s", self->endpoint, slash, prefix, escaped);
    curl_free(escaped);
    if (length >= URL_BYTES)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the address of %.80s is too long", last);
    return TENON_OK;
}

static tenon_status explain(const hub_client *client, CURLcode result, tenon_error *error)
{
    if (result != CURLE_HTTP_RETURNED_ERROR)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "%s; check the network and HF_ENDPOINT, and pull again to resume",
                          client->curl_message[0] ? client->curl_message
                                                  : curl_easy_strerror(result));
    const long code = response_code(client);
    const char *remedy = "pull again later to resume";
    if (code == 404)
        remedy = "check the name and the revision";
    else if ((code == 401 || code == 403) && client->has_token)
        remedy = "check the name, that the token is valid, and that its owner was granted access";
    else if (code == 401 || code == 403)
        remedy = "check the name; for a gated or private model, set HF_TOKEN";
    return TENON_FAIL(error, TENON_ERROR_IO, "the hub answered with status %ld; %s", code, remedy);
}

static bool is_transient(const hub_client *client, CURLcode result)
{
    if (result == CURLE_HTTP_RETURNED_ERROR)
        return response_code(client) == 429 || response_code(client) >= 500;
    return result == CURLE_PARTIAL_FILE || result == CURLE_RECV_ERROR ||
           result == CURLE_SEND_ERROR || result == CURLE_GOT_NOTHING ||
           result == CURLE_OPERATION_TIMEDOUT || result == CURLE_HTTP2 ||
           result == CURLE_HTTP2_STREAM;
}

static CURLcode perform(transfer *request)
{
    CURL *curl = request->client->curl;
    char range[32];
    snprintf(range, sizeof range, "%" PRIu64 "-", request->job->offset);
    curl_easy_setopt(curl, CURLOPT_URL, request->job->url);
    curl_easy_setopt(curl, CURLOPT_RANGE, request->job->offset ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, request);
    return curl_easy_perform(curl);
}

tenon_status download_run(hub_client *client, download *job, tenon_error *error)
{
    for (unsigned fruitless = 0;;) {
        const uint64_t offset_before = job->offset;
        transfer request = {.client = client, .job = job, .error = error};
        const CURLcode result = perform(&request);
        if (request.status != TENON_OK || result == CURLE_OK)
            return request.status;

        const tenon_status status = explain(client, result, error);
        fruitless = job->offset > offset_before ? 0 : fruitless + 1;
        if (!is_transient(client, result) || fruitless == FRUITLESS_ATTEMPTS)
            return status;
        log_write(TENON_LOG_NOTICE, "%s; trying again", client->curl_message);
        sleep(fruitless);
    }
}
