/* A choice of /v1/chat/completions. */
#include "server/endpoint.h"
#include "server/token_label.h"

#include <sys/param.h>

static void emit_scored(json_writer *out, const answer *whole, scored_token scored)
{
    emit_text(out, "token", token_label(whole, scored.token, &(label_space){0}));
    emit_logprob(out, "logprob", scored.logprob);
    const text_span bytes = token_bytes(whole, scored.token);
    emit_array(out, "bytes");
    for (size_t i = 0; i < bytes.length; i++)
        emit_integer(out, NULL, (uint8_t)bytes.bytes[i]);
    emit_array_end(out);
}

static void emit_logprobs(json_writer *out, const answer *whole, const piece *part)
{
    const token_log *log = &part->owner->log;
    emit_object(out, "logprobs");
    emit_array(out, "content");
    for (size_t i = part->first; i < part->end; i++) {
        const logged_token *logged = &log->tokens[i];
        emit_object(out, NULL);
        emit_scored(out, whole, logged->chosen);
        emit_array(out, "top_logprobs");
        for (uint32_t rank = 0; rank < logged->top_count; rank++) {
            emit_object(out, NULL);
            emit_scored(out, whole, log->tops[logged->top_start + rank]);
            emit_object_end(out);
        }
        emit_array_end(out);
        emit_object_end(out);
    }
    emit_array_end(out);
    emit_object_end(out);
}

/* Mistral's templates take an id back only if it has nine letters and digits. */
static void emit_call_id(json_writer *out, random_stream *random)
{
    static const char symbols[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    char id[9];
    for (size_t i = 0; i < sizeof id; i++)
        id[i] = symbols[random_below(random, sizeof symbols - 1)];
    emit_text(out, "id", (text_span){id, sizeof id});
}

static void emit_calls(json_writer *out, const api_request *request, choice *owner)
{
    const size_t count = MIN(owner->message.call_count, request->max_calls - owner->call_count);
    if (count == 0)
        return;
    emit_array(out, "tool_calls");
    for (size_t i = 0; i < count; i++, owner->call_count++) {
        const tool_call *call = &owner->message.calls[i];
        emit_object(out, NULL);
        if (request->is_stream)
            emit_integer(out, "index", (int64_t)owner->call_count);
        emit_call_id(out, &owner->call_ids);
        emit_string(out, "type", "function");
        emit_object(out, "function");
        emit_text(out, "name", buffer_span(&call->name));
        emit_text(out, "arguments", buffer_span(&call->arguments));
        emit_object_end(out);
        emit_object_end(out);
    }
    emit_array_end(out);
}

static void emit_message(json_writer *out, const api_request *request, const piece *part)
{
    message_parser *message = &part->owner->message;
    const text_span text = token_log_text(&part->owner->log, part->first, part->end);
    tenon_error unused;
    if (message_parser_push(message, text, &unused) != TENON_OK ||
        (part->closes && message_parser_finish(message, &unused) != TENON_OK))
        out->has_failed = true;

    if (message->call_count > 0 && message->content.length == 0 && !request->is_stream)
        emit_null(out, "content");
    else
        emit_text(out, "content", buffer_span(&message->content));
    /* vLLM has had both names. */
    if (message->reasoning.length > 0) {
        emit_text(out, "reasoning_content", buffer_span(&message->reasoning));
        emit_text(out, "reasoning", buffer_span(&message->reasoning));
    }
    emit_calls(out, request, part->owner);
    message_parser_clear(message);
}

/* The role comes with the first token, since benchmarks take any event for one. */
void reply_write_chat(json_writer *out, const answer *whole, const piece *part)
{
    emit_object(out, whole->request->is_stream ? "delta" : "message");
    if (part->opens)
        emit_string(out, "role", "assistant");
    emit_message(out, whole->request, part);
    emit_object_end(out);
    if (whole->request->wants_logprobs)
        emit_logprobs(out, whole, part);
    else
        emit_null(out, "logprobs");
}
