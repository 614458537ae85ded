/* A choice of /v1/chat/completions. */
#include "server/endpoint.h"
#include "server/token_label.h"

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

/* The role comes with the first token, since benchmarks take any event for one. */
void reply_write_chat(json_writer *out, const answer *whole, const piece *part)
{
    emit_object(out, whole->request->is_stream ? "delta" : "message");
    if (part->opens)
        emit_string(out, "role", "assistant");
    emit_text(out, "content", token_log_text(&part->owner->log, part->first, part->end));
    emit_object_end(out);
    if (whole->request->wants_logprobs)
        emit_logprobs(out, whole, part);
    else
        emit_null(out, "logprobs");
}
