/* One chat through one template, with what transformers does before and after Jinja. */
#ifndef TENON_TEXT_CHAT_PROMPT_H
#define TENON_TEXT_CHAT_PROMPT_H

#include "text/chat.h"
#include "text/jinja/jinja.h"

/* `variables` holds the model's own, such as bos_token. The outcome is in run->status. */
jinja_text chat_prompt_render(const jinja_template *template, jinja_run *run, jinja_dict variables,
                              const chat_request *request);

#endif
