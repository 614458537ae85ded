/* Filters, tests, methods and global functions: how they are found and called. */
#ifndef TENON_JINJA_BUILTIN_H
#define TENON_JINJA_BUILTIN_H

#include "text/jinja/value.h"

enum {
    JINJA_MAX_ARGUMENTS = 24,
    JINJA_MAX_PARAMETERS = 4,
};

typedef struct jinja_arguments {
    size_t count;
    jinja_value values[JINJA_MAX_ARGUMENTS];
    jinja_text names[JINJA_MAX_ARGUMENTS]; /* empty for the positional ones, which come first */
} jinja_arguments;

typedef struct jinja_call {
    jinja_run *run;
    const struct jinja_builtin *builtin;
    jinja_value subject; /* what is filtered or tested, or a method's receiver */
    const jinja_arguments *arguments;
    const jinja_value *bound[JINJA_MAX_PARAMETERS]; /* by parameter; NULL where none was given */
} jinja_call;

typedef struct jinja_builtin {
    const char *name;
    jinja_value (*function)(const jinja_call *call);
    int variant;      /* tells apart the builtins that share a function */
    uint8_t required; /* how many of the parameters */
    bool is_variadic; /* it has no parameters, and reads the arguments itself */
    const char *parameters[JINJA_MAX_PARAMETERS];
} jinja_builtin;

/* Each ends with a row that has no name. */
extern const jinja_builtin jinja_scalar_filters[], jinja_sequence_filters[], jinja_tests[];
extern const jinja_builtin jinja_string_methods[], jinja_dict_methods[], jinja_list_methods[];
extern const jinja_builtin jinja_loop_methods[], jinja_globals[];

/* All return NULL if there is none. */
const jinja_builtin *jinja_find_builtin(jinja_run *run, const jinja_builtin *table,
                                        jinja_text name);
const jinja_builtin *jinja_find_filter(jinja_run *run, jinja_text name);
const jinja_builtin *jinja_find_method(jinja_run *run, jinja_value receiver, jinja_text name);

jinja_value jinja_invoke(jinja_run *run, const jinja_builtin *builtin, jinja_value subject,
                         const jinja_arguments *arguments);

/* A parameter's value, or none if it was not given. */
jinja_value jinja_argument(const jinja_call *call, size_t parameter);
bool jinja_flag_argument(const jinja_call *call, size_t parameter);
/* These two fail for any other type. */
jinja_text jinja_text_argument(const jinja_call *call, size_t parameter);
int64_t jinja_integer_argument(const jinja_call *call, size_t parameter, int64_t fallback);

#endif
