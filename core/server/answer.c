#include "server/answer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

tenon_status answer_init(answer *self, const api_request *request, const served_model *model,
                         const char *id_prefix, tenon_error *error)
{
    *self = (answer){.request = request, .model = model, .created = time(NULL)};
    uint64_t unique[2];
    if (getentropy(unique, sizeof unique) != 0)
        return TENON_FAIL(error, TENON_ERROR_IO, "the system has no random numbers for an id");
    snprintf(self->id, sizeof self->id, "%s-%016" PRIx64 "%016" PRIx64, id_prefix, unique[0],
             unique[1]);

    self->choices = calloc(api_request_choice_count(request), sizeof *self->choices);
    if (request->sampling.score_prompt)
        self->prompt_scores = calloc(request->prompt_count, sizeof *self->prompt_scores);
    if (!self->choices || (request->sampling.score_prompt && !self->prompt_scores))
        return FAIL_NO_MEMORY(error, "a reply");
    self->choice_count = api_request_choice_count(request);
    for (uint32_t i = 0; i < self->choice_count; i++) {
        self->choices[i].message = message_parser_start(request->syntax);
        self->choices[i].call_ids.seed = random_at(unique[0], i);
    }
    return TENON_OK;
}

void answer_free(answer *self)
{
    for (uint32_t i = 0; i < self->choice_count; i++) {
        token_log_free(&self->choices[i].log);
        message_parser_free(&self->choices[i].message);
    }
    for (uint32_t i = 0; self->prompt_scores && i < self->request->prompt_count; i++)
        token_log_free(&self->prompt_scores[i]);
    free(self->choices);
    free(self->prompt_scores);
}

choice *answer_choice(const answer *self, uint32_t prompt, const tenon_event *event)
{
    return &self->choices[prompt * self->request->sampling.n + event->completion];
}

tenon_status answer_record(answer *self, uint32_t prompt, const tenon_event *event,
                           tenon_error *error)
{
    if (event->kind == TENON_EVENT_PROMPT_TOKEN)
        return token_log_add(&self->prompt_scores[prompt], event, error);

    choice *member = answer_choice(self, prompt, event);
    self->started_count += member->generated_count == 0;
    self->ended_count += event->kind == TENON_EVENT_END;
    member->generated_count += event->kind == TENON_EVENT_TOKEN;
    member->cached_count = event->cached_tokens;
    member->finish = event->finish;
    return token_log_add(&member->log, event, error);
}
