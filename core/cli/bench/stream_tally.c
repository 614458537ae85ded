#include "cli/bench/stream_tally.h"

#include "base/clock.h"
#include "base/json.h"
#include "config/text.h"
#include "text/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void load_totals_free(load_totals *self)
{
    for (size_t i = 0; i < LATENCY_KIND_COUNT; i++)
        free(self->latencies[i].values);
}

static tenon_status add_duration(durations *list, double seconds, tenon_error *error)
{
    double *values = array_grow(list->values, &list->capacity, list->count + 1, sizeof *values);
    if (!values)
        return FAIL_NO_MEMORY(error, "timings");
    list->values = values;
    values[list->count++] = seconds;
    return TENON_OK;
}

/* Some servers send a chat's role at once, and the reason for finishing apart. A token may have no
 * text, so only those two are left out. */
static bool is_token(const stream_tally *self, const json_object *choice)
{
    const json_object *delta = json_member(choice, "delta");
    const json_object *text = delta ? json_member(delta, "content") : json_member(choice, "text");
    if (json_object_get_string_len(text) > 0)
        return true;
    if (json_member(choice, "finish_reason"))
        return self->token_events == 0 || text;
    return !json_member(delta, "role");
}

static tenon_status count_token(stream_tally *self, load_totals *totals, tenon_error *error)
{
    const double previous_at = self->last_at;
    self->last_at = clock_seconds();
    if (self->token_events++ > 0)
        return add_duration(&totals->latencies[LATENCY_BETWEEN_TOKENS], self->last_at - previous_at,
                            error);
    self->first_at = self->last_at;
    totals->open_streams++;
    totals->most_open_streams = MAX(totals->most_open_streams, totals->open_streams);
    return TENON_OK;
}

static tenon_status read_event(stream_tally *self, const json_object *event, load_totals *totals,
                               tenon_error *error)
{
    json_object *failure = json_member(event, "error");
    if (failure)
        return TENON_FAIL(error, TENON_ERROR_IO, "%.300s", json_object_get_string(failure));
    const json_object *usage = json_member(event, "usage");
    TENON_TRY(json_read_uint32(usage, "prompt_tokens", &self->prompt_tokens, error));
    TENON_TRY(json_read_uint32(usage, "completion_tokens", &self->completion_tokens, error));

    const json_object *choices = json_member(event, "choices");
    const json_object *choice = json_object_is_type(choices, json_type_array)
                                    ? json_object_array_get_idx(choices, 0)
                                    : NULL;
    if (!choice)
        return TENON_OK;
    self->is_finished |= json_member(choice, "finish_reason") != NULL;
    return is_token(self, choice) ? count_token(self, totals, error) : TENON_OK;
}

static tenon_status read_line(stream_tally *self, char *line, load_totals *totals,
                              tenon_error *error)
{
    if (!text_starts_with(line, "data:"))
        return TENON_OK;
    const char *data = text_trim(line + strlen("data:"));
    if (strcmp(data, "[DONE]") == 0)
        return TENON_OK;
    json_object *event = NULL;
    TENON_TRY(json_parse(data, strlen(data), &event, error));
    const tenon_status status = read_event(self, event, totals, error);
    json_object_put(event);
    return status;
}

void tally_read(stream_tally *self, struct evbuffer *received, load_totals *totals)
{
    for (char *line; (line = evbuffer_readln(received, NULL, EVBUFFER_EOL_LF)); free(line))
        if (self->failure == TENON_OK)
            self->failure = read_line(self, line, totals, &self->cause);
}

static tenon_status count_request(const stream_tally *self, load_totals *totals, tenon_error *error)
{
    if (!self->is_finished)
        return TENON_FAIL(error, TENON_ERROR_IO, "the stream ended without a finish_reason");
    const uint32_t tokens = self->completion_tokens ? self->completion_tokens : self->token_events;
    durations *latencies = totals->latencies;
    TENON_TRY(add_duration(&latencies[LATENCY_FIRST_TOKEN], self->first_at - self->sent_at, error));
    TENON_TRY(add_duration(&latencies[LATENCY_END_TO_END], self->last_at - self->sent_at, error));
    if (tokens > 1)
        TENON_TRY(add_duration(&latencies[LATENCY_PER_TOKEN],
                               (self->last_at - self->first_at) / (tokens - 1), error));
    totals->completed++;
    totals->input_tokens += self->prompt_tokens;
    totals->output_tokens += tokens;
    return TENON_OK;
}

void tally_end(stream_tally *self, load_totals *totals)
{
    totals->open_streams -= self->token_events > 0;
    if (self->failure == TENON_OK)
        self->failure = count_request(self, totals, &self->cause);
    if (self->failure != TENON_OK && totals->failed++ == 0)
        totals->first_failure = self->cause;
}
