#include "server/token_log.h"

#include <stdlib.h>

static tenon_status add_tops(token_log *self, const tenon_event *event, tenon_error *error)
{
    scored_token *tops = array_grow(self->tops, &self->top_capacity,
                                    self->top_count + event->top_count, sizeof *tops);
    if (!tops)
        return FAIL_NO_MEMORY(error, "a reply");
    self->tops = tops;
    for (uint32_t i = 0; i < event->top_count; i++)
        tops[self->top_count++] = (scored_token){event->top_tokens[i], event->top_logprobs[i]};
    return TENON_OK;
}

static tenon_status add_token(token_log *self, const tenon_event *event, tenon_error *error)
{
    logged_token *tokens =
        array_grow(self->tokens, &self->capacity, self->count + 1, sizeof *tokens);
    if (!tokens)
        return FAIL_NO_MEMORY(error, "a reply");
    self->tokens = tokens;
    if (event->top_count > 0)
        TENON_TRY(add_tops(self, event, error));
    tokens[self->count++] = (logged_token){
        .chosen = {event->token, event->logprob},
        .text_start = self->text.length,
        .top_start = (uint32_t)self->top_count - event->top_count,
        .top_count = event->top_count,
    };
    return TENON_OK;
}

tenon_status token_log_add(token_log *self, const tenon_event *event, tenon_error *error)
{
    if (event->kind != TENON_EVENT_END)
        TENON_TRY(add_token(self, event, error));
    return buffer_append(&self->text, (text_span){event->text.bytes, event->text.length}, error);
}

text_span token_log_text(const token_log *self, size_t first, size_t end)
{
    return span_slice(buffer_span(&self->text), first > 0 ? self->tokens[first].text_start : 0,
                      end < self->count ? self->tokens[end].text_start : self->text.length);
}

void token_log_clear(token_log *self)
{
    self->count = self->top_count = self->text.length = 0;
}

void token_log_free(token_log *self)
{
    free(self->tokens);
    free(self->tops);
    free(self->text.bytes);
}
