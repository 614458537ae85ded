#include "engine/completion.h"

#include "base/clock.h"
#include "base/random.h"
#include "engine/token_mask.h"

#include <math.h>

/* Dividing logits by less could overflow, and would pick the largest anyway. */
#define LOWEST_TEMPERATURE 1e-5F

bool completion_has_penalties(const completion *self)
{
    const tenon_request *args = &self->request->args;
    return args->repetition_penalty != 1 || args->frequency_penalty != 0 ||
           args->presence_penalty != 0;
}

static tenon_sampling scoring(int32_t token, uint32_t top_count)
{
    return (tenon_sampling){
        .size = sizeof(tenon_sampling),
        .scored_token = token,
        .repetition_penalty = 1,
        .top_p = 1,
        .top_logprob_count = top_count,
    };
}

static const uint32_t *allowed_tokens(completion *self, uint32_t generated)
{
    live_request *owner = self->request;
    const tenon_request *args = &owner->args;
    if (args->filter)
        return args->filter(args->context, self->index,
                            self->sequence.tokens + self->sequence.prompt_length, generated);
    if (!owner->schema_text.bytes)
        return owner->allowed_tokens;
    /* The schema was checked, so only memory can fail, which completion_accept reports. */
    if (!self->matcher && request_start_matcher(owner, self, &(tenon_error){""}) != TENON_OK)
        return NULL;
    return matcher_mask(self->matcher);
}

static bool leaves_a_token(const uint32_t *allowed, const bias_list *biases, uint32_t vocab_size)
{
    uint32_t barred_count = 0;
    for (uint32_t i = 0; i < biases->count; i++)
        barred_count +=
            biases->values[i] == -INFINITY && token_mask_has(allowed, biases->tokens[i]);
    return token_mask_has_more_than(allowed, vocab_size, barred_count);
}

tenon_sampling completion_sampling(completion *self, uint32_t position)
{
    const sequence *own = &self->sequence;
    const tenon_request *args = &self->request->args;
    if (position < own->prompt_length)
        return scoring(own->tokens[position], args->top_logprobs);
    if (own->has_ended || args->max_tokens == 0)
        return scoring(0, 0); /* the row is there, but nobody will read it */

    const uint32_t generated = position - own->prompt_length;
    const bias_list *biases =
        generated < args->min_tokens ? &self->request->early_biases : &self->request->biases;
    const uint32_t *allowed = allowed_tokens(self, generated);
    self->is_barred =
        allowed && !leaves_a_token(allowed, biases, self->request->description->config.vocab_size);
    /* The draw depends on the seed and the position alone, whatever the batch or preemption. */
    random_stream draws = {.seed = self->seed, .index = generated};
    return (tenon_sampling){
        .size = sizeof(tenon_sampling),
        .scored_token = TENON_NO_TOKEN,
        .slot = own->slot,
        .allowed = allowed,
        .bias_count = biases->count,
        .bias_tokens = biases->tokens,
        .bias_values = biases->values,
        .repetition_penalty = args->repetition_penalty,
        .frequency_penalty = args->frequency_penalty,
        .presence_penalty = args->presence_penalty,
        .temperature = args->temperature < LOWEST_TEMPERATURE ? 0 : args->temperature,
        .min_p = args->min_p,
        .top_k = args->top_k,
        .top_p = args->top_p,
        .random = random_unit(&draws),
        .top_logprob_count = args->top_logprobs,
    };
}

static tenon_event new_event(const completion *self, tenon_event_kind kind, uint32_t position)
{
    return (tenon_event){
        .size = sizeof(tenon_event),
        .kind = kind,
        .request = self->request->id,
        .completion = self->index,
        .position = position,
        .cached_tokens = self->sequence.reused,
        .text = {"", 0},
        .token = TENON_NO_TOKEN,
    };
}

static tenon_event token_event(const completion *self, tenon_event_kind kind, uint32_t position,
                               const tenon_sample *sample)
{
    tenon_event event = new_event(self, kind, position);
    event.token = sample->token;
    event.logprob = sample->logprob;
    event.top_tokens = sample->top_tokens;
    event.top_logprobs = sample->top_logprobs;
    while (event.top_count < self->request->args.top_logprobs &&
           sample->top_tokens[event.top_count] != TENON_NO_TOKEN)
        event.top_count++;
    return event;
}

static void send_event(const completion *self, const tenon_event *event)
{
    self->request->args.on_event(self->request->args.context, event);
}

static void send_end(completion *self, tenon_finish finish, const char *message,
                     bool is_bad_request)
{
    char *piece = stop_text_next_piece(&self->text);
    const size_t length = self->stream.tokenizer ? text_stream_finish(&self->stream, piece) : 0;

    tenon_event event = new_event(self, TENON_EVENT_END, self->sequence.length);
    event.text = stop_text_finish(&self->text, length);
    event.finish = finish;
    event.message = message;
    event.is_bad_request = is_bad_request;
    if (self->sequence.has_started)
        event.running_seconds = clock_seconds() - self->sequence.started_at;
    send_event(self, &event);
}

void completion_end(completion *self, tenon_finish finish, const char *message)
{
    send_end(self, finish, message, false);
}

static tenon_finish end_without_token(completion *self)
{
    tenon_error cause;
    const tenon_status matching = self->matcher ? matcher_check(self->matcher, &cause) : TENON_OK;
    if (matching != TENON_OK)
        send_end(self, TENON_FINISH_ERROR, cause.message, matching == TENON_ERROR_INVALID);
    else if (self->is_barred)
        send_end(self, TENON_FINISH_ERROR,
                 "the request bars every token that could come next: allow more, or name fewer "
                 "stop tokens",
                 true);
    else
        completion_end(self, TENON_FINISH_ERROR,
                       "no token could be chosen, since the logits are not finite: check the "
                       "weights, or try dtype bfloat16");
    return TENON_FINISH_ERROR;
}

static bool is_stop_token(const live_request *owner, int32_t token)
{
    for (uint32_t i = 0; i < owner->stop_token_count; i++)
        if (owner->stop_tokens[i] == token)
            return true;
    return false;
}

/* True if the token completes a stop string. */
static bool decode(completion *self, int32_t token, tenon_text *text)
{
    if (!self->stream.tokenizer)
        return false;
    const uint32_t generated = self->sequence.length - self->sequence.prompt_length;
    const bool may_stop = generated > self->request->args.min_tokens;
    const size_t length =
        text_stream_push(&self->stream, (uint32_t)token, stop_text_next_piece(&self->text));
    if (!stop_text_accept(&self->text, length, may_stop, text))
        return false;
    self->stream.pending_count = 0; /* part of a character that came after the stop string */
    return true;
}

static tenon_finish accept_generated(completion *self, const tenon_sample *sample)
{
    sequence *own = &self->sequence;
    tenon_event event = token_event(self, TENON_EVENT_TOKEN, own->length, sample);
    own->tokens[own->length++] = sample->token;

    bool stops = is_stop_token(self->request, sample->token);
    if (!stops || self->request->args.include_stop)
        stops |= decode(self, sample->token, &event.text);
    send_event(self, &event);

    if (!stops && self->matcher) {
        matcher_accept(self->matcher, (uint32_t)sample->token);
        stops = matcher_is_done(self->matcher);
    }
    if (stops)
        return TENON_FINISH_STOP;
    return own->length == own->final_length ? TENON_FINISH_LENGTH : TENON_FINISH_NONE;
}

tenon_finish completion_accept(completion *self, uint32_t position, const tenon_sample *sample)
{
    if (sample->token == TENON_NO_TOKEN)
        return end_without_token(self);
    if (position < self->sequence.prompt_length) {
        const tenon_event event = token_event(self, TENON_EVENT_PROMPT_TOKEN, position, sample);
        send_event(self, &event);
        return TENON_FINISH_NONE;
    }

    const bool generates = self->request->args.max_tokens > 0;
    if (generates && self->request->schema_text.bytes && !self->matcher) {
        completion_end(self, TENON_FINISH_ERROR, "out of host memory for the JSON schema");
        return TENON_FINISH_ERROR;
    }
    const tenon_finish finish = generates ? accept_generated(self, sample) : TENON_FINISH_LENGTH;
    if (finish != TENON_FINISH_NONE)
        completion_end(self, finish, NULL);
    return finish;
}
