#include "cli/bench/remote_load.h"

#include "base/clock.h"
#include "base/random.h"
#include "config/text.h"
#include "server/json_writer.h"

#include <math.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    STARTS_PER_TURN = 8 /* so that the first requests leave while the later ones are made */
};

typedef struct load_stream {
    struct load_run *run;
    remote_call call;
    stream_tally tally;
    SLIST_ENTRY(load_stream) link;
} load_stream;

typedef struct load_run {
    const remote_server *server;
    const load_plan *plan;
    load_totals *totals;
    struct event *turn;
    random_stream draws, arrivals;
    double next_arrival;
    uint32_t started_count, ended_count;
    SLIST_HEAD(, load_stream) ended; /* to be freed outside libevent's callbacks */
} load_run;

bool load_plan_is_chat(const load_plan *plan)
{
    return text_ends_with(plan->endpoint, "/chat/completions");
}

/* ---- One request ---- */

static void emit_words(json_writer *out, const char *key, load_run *run)
{
    /* Each is one token in most vocabularies. */
    static const char *const words[] = {" the",  " of",   " and",  " to",   " in",  " is",
                                        " that", " for",  " with", " time", " day", " water",
                                        " work", " part", " new",  " good"};
    json_writer text = {0};
    for (uint32_t i = 0; i < run->plan->input_len; i++)
        emit_raw(&text, words[random_below(&run->draws, ARRAY_LENGTH(words))]);
    emit_text(out, key, buffer_span(&text.text));
    out->has_failed |= text.has_failed;
    writer_free(&text);
}

static void emit_prompt(json_writer *out, load_run *run)
{
    const load_plan *plan = run->plan;
    if (load_plan_is_chat(plan)) {
        emit_array(out, "messages");
        emit_object(out, NULL);
        emit_string(out, "role", "user");
        emit_words(out, "content", run);
        emit_object_end(out);
        emit_array_end(out);
    } else if (plan->vocab_size == 0) {
        emit_words(out, "prompt", run);
    } else {
        emit_array(out, "prompt");
        for (uint32_t i = 0; i < plan->input_len; i++)
            emit_integer(out, NULL, random_below(&run->draws, plan->vocab_size));
        emit_array_end(out);
    }
}

static void emit_request(json_writer *out, load_run *run)
{
    emit_object(out, NULL);
    emit_string(out, "model", run->plan->model);
    emit_prompt(out, run);
    emit_integer(out, "max_tokens", run->plan->output_len);
    emit_float(out, "temperature", (float)run->plan->temperature);
    if (run->plan->ignore_eos)
        emit_bool(out, "ignore_eos", true);
    emit_bool(out, "stream", true);
    emit_object(out, "stream_options");
    emit_bool(out, "include_usage", true);
    emit_object_end(out);
    emit_object_end(out);
}

static void on_data(void *context)
{
    load_stream *stream = context;
    tally_read(&stream->tally, stream->call.received, stream->run->totals);
}

static void on_end(void *context)
{
    load_stream *stream = context;
    load_run *run = stream->run;
    if (stream->tally.failure == TENON_OK)
        stream->tally.failure = remote_call_check(&stream->call, &stream->tally.cause);
    tally_end(&stream->tally, run->totals);
    run->ended_count++;
    SLIST_INSERT_HEAD(&run->ended, stream, link);
    event_active(run->turn, EV_TIMEOUT, 0);
}

static void start_stream(load_run *run, load_stream *stream)
{
    stream->run = run;
    stream->call = (remote_call){.on_data = on_data, .on_end = on_end, .context = stream};
    json_writer body = {0};
    emit_request(&body, run);
    stream->tally.sent_at = clock_seconds();
    tenon_error *cause = &stream->tally.cause;
    tenon_status status = TENON_OK;
    if (body.has_failed)
        status = FAIL_NO_MEMORY(cause, "a prompt");
    else
        status = remote_call_start(&stream->call, run->server, run->plan->endpoint,
                                   buffer_span(&body.text), cause);
    writer_free(&body);
    if (status != TENON_OK) {
        stream->tally.failure = status;
        on_end(stream);
    }
}

/* ---- All of them ---- */

static bool may_start(const load_run *run)
{
    const uint32_t limit = run->plan->max_concurrency;
    return run->started_count < run->plan->num_prompts &&
           (limit == 0 || run->started_count - run->ended_count < limit);
}

static void start_next(load_run *run)
{
    run->started_count++;
    if (!isnan(run->plan->request_rate))
        run->next_arrival -= log1p(-(double)random_unit(&run->arrivals)) / run->plan->request_rate;
    load_stream *stream = calloc(1, sizeof *stream);
    if (stream) {
        start_stream(run, stream);
        return;
    }
    stream_tally lost = {0};
    lost.failure = FAIL_NO_MEMORY(&lost.cause, "a request");
    tally_end(&lost, run->totals);
    run->ended_count++;
}

static void take_turn(evutil_socket_t unused, short events, void *context)
{
    (void)unused;
    (void)events;
    load_run *run = context;
    for (int i = 0; i < STARTS_PER_TURN && may_start(run) && clock_seconds() >= run->next_arrival;
         i++)
        start_next(run);
    while (!SLIST_EMPTY(&run->ended)) {
        load_stream *stream = SLIST_FIRST(&run->ended);
        SLIST_REMOVE_HEAD(&run->ended, link);
        remote_call_free(&stream->call);
        free(stream);
    }

    if (run->ended_count == run->plan->num_prompts) {
        event_base_loopexit(run->server->loop, NULL);
    } else if (may_start(run)) {
        const double wait = fmax(run->next_arrival - clock_seconds(), 0);
        event_add(run->turn, &(struct timeval){(time_t)wait, (suseconds_t)(fmod(wait, 1) * 1e6)});
    }
}

tenon_status remote_load_run(const remote_server *server, const load_plan *plan,
                             load_totals *totals, tenon_error *error)
{
    load_run run = {
        .server = server,
        .plan = plan,
        .totals = totals,
        .draws = {.seed = (uint64_t)plan->seed},
        .arrivals = {.seed = ~(uint64_t)plan->seed},
        .next_arrival = clock_seconds(),
    };
    run.turn = evtimer_new(server->loop, take_turn, &run);
    if (!run.turn)
        return FAIL_NO_MEMORY(error, "the client");
    event_active(run.turn, EV_TIMEOUT, 0);
    event_base_dispatch(server->loop);
    event_free(run.turn);
    return TENON_OK;
}
