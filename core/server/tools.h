/* The tools of a chat, and what tool_choice asks of the answer. */
#ifndef TENON_SERVER_TOOLS_H
#define TENON_SERVER_TOOLS_H

#include "server/request.h"

typedef enum tool_mode {
    TOOLS_UNUSED,
    TOOLS_AUTO,
    TOOLS_REQUIRED,
    TOOLS_NAMED,
} tool_mode;

/* Borrows from the body. */
typedef struct tool_choice {
    tool_mode mode;
    const json_object *tools;
    size_t named; /* an index into them */
    bool allows_parallel;
} tool_choice;

/* NULL if there are none. */
json_object *tools_read(fields *body);
tool_choice tool_choice_read(fields *body, const json_object *tools);
/* Sets how the request's calls are found or enforced. It rewrites the tools' parameters, so the
 * prompt is made first. */
void tool_choice_apply(const tool_choice *self, api_request *request, const served_model *model,
                       api_error *error);

/* For TOOLS_REQUIRED and TOOLS_NAMED: the JSON schema of an answer in CALLS_JSON. */
void tool_schema_write(json_writer *out, const tool_choice *wanted);

#endif
