/* The part of Jinja2 that chat templates use, in the environment that transformers gives them. */
#ifndef TENON_JINJA_JINJA_H
#define TENON_JINJA_JINJA_H

#include "text/jinja/value.h"

/* What a template may use to be compiled, and again for each rendering. */
#define JINJA_LIMITS ((jinja_limits){.bytes = 256 << 20, .steps = 100000000, .depth = 512})

/* Never changes once compiled, so any number of threads may render it. */
typedef struct jinja_template {
    jinja_run memory;
    const struct jinja_node *statements;
} jinja_template;

/* Copies the source. On failure there is nothing to free. */
tenon_status jinja_compile(jinja_template *self, text_span source, tenon_error *error);
void jinja_template_free(jinja_template *self);

/* Takes over `variables`, which were made in `run`. The text counts only if run->status is
 * TENON_OK afterwards, and lasts as long as the run and the template. */
jinja_text jinja_render(const jinja_template *self, jinja_run *run, jinja_dict variables);

#endif
