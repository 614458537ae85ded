#include "faults/workload.h"

#include <tenon/tenon.h>

#include "base/error.h"
#include "conform/conform.h"
#include "server/server.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void complain(workload_result *result, const char *sentence)
{
    if (!result->complaint.message[0])
        tenon_error_format(&result->complaint, "%s", sentence);
}

static void on_log(void *result, tenon_log_level level, const char *line)
{
    if (level <= TENON_LOG_WARNING)
        complain(result, line);
    if (strstr(line, "serving ") == line)
        raise(SIGTERM);
}

static void on_event(void *context, const tenon_event *event)
{
    workload_result *result = context;
    const uint64_t place = (event->request * 7 + event->completion) * 1009 + event->position;
    if (event->kind == TENON_EVENT_TOKEN)
        result->digest += place * (uint64_t)(event->token + 1);
    if (event->finish == TENON_FINISH_ERROR)
        complain(result, event->message);
    result->has_lost_request |= event->finish == TENON_FINISH_ERROR;
    result->open_count -= event->kind == TENON_EVENT_END;
}

static tenon_request new_request(const tenon_engine *engine, workload_result *result)
{
    tenon_request request = {.size = sizeof request};
    tenon_request_init(engine, &request);
    request.on_event = on_event;
    request.context = result;
    request.has_seed = true;
    request.max_tokens = 4;
    return request;
}

static tenon_status add(tenon_engine *engine, const tenon_request *request, tenon_error *error)
{
    TENON_TRY(tenon_engine_add(engine, request, NULL, error));
    ((workload_result *)request->context)->open_count += request->n;
    return TENON_OK;
}

/* Each completion grows into a block of its own. */
static tenon_status add_growing(tenon_engine *engine, workload_result *result, tenon_error *error)
{
    static const int32_t prompt[15] = {1, 2, 3, 4, 5, 6, 7};
    tenon_request request = new_request(engine, result);
    request.prompt = prompt;
    request.prompt_length = ARRAY_LENGTH(prompt);
    request.n = 2;
    request.ignore_eos = true;
    request.repetition_penalty = 1.5F;
    return add(engine, &request, error);
}

static tenon_status add_chat(tenon_engine *engine, workload_result *result, tenon_error *error)
{
    static const char chat[] = "{\"messages\": [{\"role\": \"user\", \"content\": \"A tenon\"}]}";
    static const char schema[] =
        "{\"properties\": {\"a\": {\"enum\": [1, 2]}}, \"type\": \"object\"}";
    tenon_request request = new_request(engine, result);
    int32_t *prompt = NULL;
    TENON_TRY(tenon_tokenize_chat(engine, (tenon_text){chat, strlen(chat)}, &prompt,
                                  &request.prompt_length, error));
    request.prompt = prompt;
    request.stop_strings = &(tenon_text){"never", 5};
    request.stop_string_count = 1;
    request.json_schema = (tenon_text){schema, strlen(schema)};
    const tenon_status status = add(engine, &request, error);
    free(prompt);
    return status;
}

/* Requests that were accepted run to their end, even if a later one was not. */
static tenon_status generate(tenon_engine *engine, workload_result *result, tenon_error *error)
{
    tenon_status status = add_growing(engine, result, error);
    if (status == TENON_OK && tenon_engine_describe(engine)->has_tokenizer)
        status = add_chat(engine, result, error);
    tenon_error cause;
    while (tenon_engine_is_busy(engine)) {
        const tenon_status stepped = tenon_engine_step(engine, &cause);
        if (stepped != TENON_OK)
            return TENON_FAIL(error, stepped, "%s", cause.message);
    }
    if (status == TENON_OK && result->has_lost_request)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "%s", result->complaint.message);
    return status;
}

static tenon_status read_settings(const char *ini, workload_result *result,
                                  tenon_settings **settings, tenon_error *error)
{
    tenon_set_log_sink(on_log, result);
    TENON_TRY(tenon_settings_create(settings, error));
    return tenon_settings_read_file(*settings, ini, error);
}

tenon_status workload_generate(const char *ini, workload_result *result, tenon_error *error)
{
    tenon_settings *settings = NULL;
    tenon_engine *engine = NULL;
    tenon_status status = read_settings(ini, result, &settings, error);
    if (status == TENON_OK)
        status = tenon_engine_open(settings, &engine, error);
    if (status == TENON_OK)
        status = generate(engine, result, error);
    tenon_engine_close(engine);
    tenon_settings_destroy(settings);
    return status;
}

static void on_case(void *result, const conform_result *outcome)
{
    if (outcome->outcome == CONFORM_FAILED)
        complain(result, outcome->detail);
}

tenon_status workload_conform(const char *ini, workload_result *result, tenon_error *error)
{
    const conform_options options = {
        .cases = "cache.blocks,embed.rows",
        .only = {TENON_DTYPE_FLOAT16, TENON_DTYPE_FP8_E4M3FN, 64},
        .quick = true,
        .report = on_case,
        .context = result,
    };
    tenon_settings *settings = NULL;
    backend_device *backend = NULL;
    conform_totals totals = {0};
    tenon_status status = read_settings(ini, result, &settings, error);
    if (status == TENON_OK)
        status = backend_open(settings, NULL, &backend, error);
    if (status == TENON_OK)
        status = conform_run(backend, &options, &totals, error);
    if (totals.failed)
        *error = result->complaint;
    result->digest = totals.passed;
    backend_close(backend);
    tenon_settings_destroy(settings);
    return status;
}

tenon_status workload_serve(const char *ini, workload_result *result, tenon_error *error)
{
    tenon_settings *settings = NULL;
    bool is_stuck = false;
    tenon_status status = read_settings(ini, result, &settings, error);
    if (status == TENON_OK)
        status = server_run(settings, &is_stuck, error);
    if (is_stuck)
        abort();
    tenon_settings_destroy(settings);
    return status;
}
