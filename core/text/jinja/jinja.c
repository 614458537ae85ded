#include "text/jinja/jinja.h"

#include "text/jinja/evaluate.h"
#include "text/jinja/parser.h"

tenon_status jinja_compile(jinja_template *self, text_span source, tenon_error *error)
{
    self->memory = (jinja_run){.limits = JINJA_LIMITS, .error = error};
    self->statements = parse_template(&self->memory, source);
    self->memory.error = NULL;
    if (self->memory.status != TENON_OK)
        jinja_template_free(self);
    return self->memory.status;
}

void jinja_template_free(jinja_template *self)
{
    jinja_run_free(&self->memory);
}

jinja_text jinja_render(const jinja_template *self, jinja_run *run, jinja_dict variables)
{
    jinja_scope top = {.run = run, .variables = variables};
    jinja_text out = {0};
    jinja_execute(&top, self->statements, &out);
    run->line = 0;
    return out;
}
