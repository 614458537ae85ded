/* A choice of /v1/completions. */
#include "server/endpoint.h"
#include "server/token_label.h"

/* The tokens that a piece has log-probabilities for: the echoed prompt's, and then its own. */
typedef struct scored_run {
    const answer *whole;
    const piece *part;
    size_t echoed_count, count;
} scored_run;

typedef struct run_entry {
    scored_token chosen;
    bool is_scored; /* nothing predicts the prompt's first token */
    const token_log *log;
    uint32_t top_start, top_count;
} run_entry;

static run_entry entry_at(const scored_run *run, size_t index)
{
    const piece *part = run->part;
    const bool is_echoed = index < run->echoed_count;
    if (is_echoed && index == 0)
        return (run_entry){.chosen.token = run->whole->request->prompts[part->prompt].tokens[0]};
    const token_log *log = is_echoed ? &run->whole->prompt_scores[part->prompt] : &part->owner->log;
    const logged_token *logged =
        &log->tokens[is_echoed ? index - 1 : part->first + index - run->echoed_count];
    return (run_entry){logged->chosen, true, log, logged->top_start, logged->top_count};
}

static bool is_among(text_span label, const text_span *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (labels[i].length == label.length && span_starts_with(labels[i], label))
            return true;
    return false;
}

/* The likeliest tokens and the chosen one. Of two with one spelling, the likelier is kept. */
static void emit_tops(json_writer *out, const answer *whole, const run_entry *entry)
{
    label_space spaces[TENON_MAX_TOP_LOGPROBS + 1];
    text_span labels[TENON_MAX_TOP_LOGPROBS + 1];
    emit_object(out, NULL);
    for (uint32_t i = 0; i <= entry->top_count; i++) {
        const scored_token top =
            i < entry->top_count ? entry->log->tops[entry->top_start + i] : entry->chosen;
        labels[i] = token_label(whole, top.token, &spaces[i]);
        if (is_among(labels[i], labels, i))
            continue;
        emit_key(out, labels[i]);
        emit_logprob(out, NULL, top.logprob);
    }
    emit_object_end(out);
}

static size_t characters_begun(text_span text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += ((uint8_t)text.bytes[i] & 0xC0) != 0x80;
    return count;
}

static void emit_logprobs(json_writer *out, const scored_run *run)
{
    emit_object(out, "logprobs");
    emit_array(out, "tokens");
    for (size_t i = 0; i < run->count; i++)
        emit_text(out, NULL,
                  token_label(run->whole, entry_at(run, i).chosen.token, &(label_space){0}));
    emit_array_end(out);

    emit_array(out, "token_logprobs");
    for (size_t i = 0; i < run->count; i++) {
        const run_entry entry = entry_at(run, i);
        if (entry.is_scored)
            emit_logprob(out, NULL, entry.chosen.logprob);
        else
            emit_null(out, NULL);
    }
    emit_array_end(out);

    emit_array(out, "top_logprobs");
    for (size_t i = 0; i < run->count; i++) {
        const run_entry entry = entry_at(run, i);
        if (entry.is_scored)
            emit_tops(out, run->whole, &entry);
        else
            emit_null(out, NULL);
    }
    emit_array_end(out);

    emit_array(out, "text_offset");
    size_t *offset = &run->part->owner->character_count;
    for (size_t i = 0; i < run->count; i++) {
        emit_integer(out, NULL, (int64_t)*offset);
        *offset += characters_begun(token_bytes(run->whole, entry_at(run, i).chosen.token));
    }
    emit_array_end(out);
    emit_object_end(out);
}

void reply_write_completion(json_writer *out, const answer *whole, const piece *part)
{
    const api_request *request = whole->request;
    const api_prompt *prompt = &request->prompts[part->prompt];
    const bool echoes = part->opens && request->echoes;
    emit_joined(out, "text", echoes ? buffer_span(&prompt->echo) : span_of(""),
                token_log_text(&part->owner->log, part->first, part->end));

    const size_t echoed_count = echoes ? prompt->length : 0;
    const scored_run run = {whole, part, echoed_count, echoed_count + part->end - part->first};
    if (request->wants_logprobs)
        emit_logprobs(out, &run);
    else
        emit_null(out, "logprobs");
}
