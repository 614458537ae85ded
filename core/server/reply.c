#include "server/reply.h"

#include <sys/param.h>

static const char last_event[] = "data: [DONE]\n\n";

static void begin_document(json_writer *out, const answer *whole, const char *object)
{
    emit_object(out, NULL);
    emit_string(out, "id", whole->id);
    emit_string(out, "object", object);
    emit_integer(out, "created", whole->created);
    emit_string(out, "model", whole->model->names.names[0]);
}

/* Of the tokens written so far. */
static void emit_usage(json_writer *out, const answer *whole)
{
    const api_request *request = whole->request;
    int64_t prompt_tokens = 0;
    int64_t cached_tokens = 0;
    int64_t completion_tokens = 0;
    for (size_t i = 0; i < request->prompt_count; i++) {
        prompt_tokens += (int64_t)request->prompts[i].length;
        cached_tokens += whole->choices[i * request->sampling.n].cached_count;
    }
    for (uint32_t i = 0; i < whole->choice_count; i++) {
        const choice *member = &whole->choices[i];
        const size_t unwritten = member->log.count - member->written_count;
        completion_tokens += member->generated_count - (int64_t)unwritten;
    }

    emit_object(out, "usage");
    emit_integer(out, "prompt_tokens", prompt_tokens);
    emit_integer(out, "completion_tokens", completion_tokens);
    emit_integer(out, "total_tokens", prompt_tokens + completion_tokens);
    emit_object(out, "prompt_tokens_details");
    emit_integer(out, "cached_tokens", cached_tokens);
    emit_object_end(out);
    emit_object_end(out);
}

static void emit_token_ids(json_writer *out, const answer *whole, const piece *part)
{
    const api_prompt *prompt = &whole->request->prompts[part->prompt];
    if (part->opens)
        emit_tokens(out, "prompt_token_ids", prompt->tokens, prompt->length);
    emit_array(out, "token_ids");
    for (size_t i = part->first; i < part->end; i++)
        emit_integer(out, NULL, part->owner->log.tokens[i].chosen.token);
    emit_array_end(out);
}

static const char *finish_reason(const choice *ended)
{
    if (ended->finish != TENON_FINISH_STOP)
        return "length";
    return ended->call_count > 0 ? "tool_calls" : "stop";
}

/* Writes the choice's next `token_count` tokens, or as many as it has. */
static void emit_choice(json_writer *out, const endpoint *format, const answer *whole,
                        uint32_t index, size_t token_count)
{
    choice *owner = &whole->choices[index];
    piece part = {
        .owner = owner,
        .prompt = index / whole->request->sampling.n,
        .first = owner->written_count,
        .end = owner->written_count + MIN(token_count, owner->log.count - owner->written_count),
        .opens = !owner->is_opened,
    };
    part.closes = owner->finish != TENON_FINISH_NONE && part.end == owner->log.count;

    emit_object(out, NULL);
    emit_integer(out, "index", index);
    const size_t earlier_calls = owner->call_count;
    format->write(out, whole, &part);
    /* The openai client never reports a call as done if it starts in the event that finishes. */
    const bool closes_later =
        part.closes && whole->request->is_stream && owner->call_count > earlier_calls;
    part.closes &= !closes_later;
    emit_string(out, "finish_reason", part.closes ? finish_reason(owner) : NULL);
    if (whole->request->wants_token_ids)
        emit_token_ids(out, whole, &part);
    emit_object_end(out);

    if (closes_later)
        token_log_clear(&owner->log);
    owner->written_count = closes_later ? 0 : part.end;
    owner->is_opened = true;
    owner->is_closed = part.closes;
}

void reply_whole(json_writer *out, const endpoint *format, const answer *whole)
{
    begin_document(out, whole, format->object);
    emit_array(out, "choices");
    for (uint32_t i = 0; i < whole->choice_count; i++)
        emit_choice(out, format, whole, i, SIZE_MAX);
    emit_array_end(out);
    emit_usage(out, whole);
    emit_object_end(out);
}

/* ---- Streams ---- */

static void begin_event(json_writer *out, const endpoint *format, const answer *whole)
{
    emit_raw(out, "data: ");
    begin_document(out, whole, format->chunk_object);
    emit_array(out, "choices");
}

static void end_event(json_writer *out, const answer *whole, bool has_usage)
{
    emit_array_end(out);
    if (has_usage)
        emit_usage(out, whole);
    emit_object_end(out);
    emit_raw(out, "\n\n");
}

static bool has_news(const answer *whole, uint32_t index)
{
    const choice *member = &whole->choices[index];
    const uint32_t prompt = index / whole->request->sampling.n;
    if (whole->prompt_scores &&
        whole->prompt_scores[prompt].count + 1 < whole->request->prompts[prompt].length)
        return false;
    return member->written_count < member->log.count ||
           (member->finish != TENON_FINISH_NONE && !member->is_closed);
}

bool reply_events(json_writer *out, const endpoint *format, const answer *whole, size_t room)
{
    bool is_complete = true;
    for (uint32_t i = 0; i < whole->choice_count; i++) {
        while (out->text.length < room && has_news(whole, i)) {
            begin_event(out, format, whole);
            emit_choice(out, format, whole, i, 1);
            end_event(out, whole, whole->request->streams_usage_always);
        }
        choice *member = &whole->choices[i];
        if (member->written_count > 0 && member->written_count == member->log.count) {
            token_log_clear(&member->log);
            member->written_count = 0;
        }
        is_complete &= member->is_closed;
    }
    if (!is_complete)
        return false;

    if (whole->request->streams_usage) {
        begin_event(out, format, whole);
        end_event(out, whole, true);
    }
    emit_raw(out, last_event);
    return true;
}

void reply_error_event(json_writer *out, const api_error *error)
{
    emit_raw(out, "data: ");
    api_error_emit(out, error);
    emit_raw(out, "\n\n");
    emit_raw(out, last_event);
}
