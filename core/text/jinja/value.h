/* The Python values that a template meets. They are passed by copy, and point into their run. */
#ifndef TENON_JINJA_VALUE_H
#define TENON_JINJA_VALUE_H

#include "text/jinja/text.h"

typedef enum jinja_kind {
    JINJA_UNDEFINED,
    JINJA_NONE,
    JINJA_BOOLEAN,
    JINJA_INTEGER,
    JINJA_FLOAT,
    JINJA_STRING,
    JINJA_LIST,
    JINJA_TUPLE,
    JINJA_RANGE,
    JINJA_VIEW,      /* what a dict's keys(), values() and items() give */
    JINJA_GENERATOR, /* what map and select give: always true, without length, and read once */
    JINJA_DICT,
    JINJA_NAMESPACE, /* the only value that a template can change */
    JINJA_LOOP,
    JINJA_MACRO,
    JINJA_FUNCTION,
} jinja_kind;

/* Like jinja_text, a window on a shared store. {0} is the empty list. */
typedef struct jinja_list {
    struct list_store *store;
    uint32_t start, count;
} jinja_list;

/* In the order of insertion. Starts as {0}. */
typedef struct jinja_dict {
    jinja_list keys, values;
} jinja_dict;

struct jinja_value {
    jinja_kind kind;
    bool is_markup; /* a string that went through `safe` or `escape` */
    bool is_huge;   /* an integer from JSON that fits uint64_t only */
    union {
        int64_t integer; /* a boolean's too */
        double real;
        jinja_text text; /* for an undefined value, the name that was not found */
        jinja_list list; /* from JINJA_LIST to JINJA_GENERATOR */
        jinja_dict *dict;
        struct jinja_loop *loop;
        struct {
            const struct jinja_node *definition;
            struct jinja_scope *scope;
        } macro;
        struct {
            const struct jinja_builtin *builtin;
            const jinja_value *receiver; /* of a method, or NULL */
        } function;
    };
};

#define JINJA_UNDEFINED_VALUE ((jinja_value){.kind = JINJA_UNDEFINED, .text = {0}})
#define JINJA_NONE_VALUE ((jinja_value){.kind = JINJA_NONE})

jinja_value jinja_boolean(bool truth);
jinja_value jinja_integer(int64_t integer);
jinja_value jinja_float(double real);
jinja_value jinja_string(jinja_text text);
/* Borrows the template's own text. */
jinja_value jinja_word(jinja_run *run, const char *word);
jinja_value jinja_sequence(jinja_kind kind, jinja_list list);
/* A dict or a namespace. */
jinja_value jinja_mapping(jinja_run *run, jinja_kind kind, jinja_dict entries);

/* Undefined beyond the end. */
jinja_value jinja_at(jinja_list list, size_t index);
void jinja_push(jinja_run *run, jinja_list *list, jinja_value item);
/* Forgets the items but keeps the room, for a list that nothing else shares. */
void jinja_recycle(jinja_list *list);

/* NULL if absent. The pointer lasts until the dict next grows. */
jinja_value *jinja_lookup(jinja_run *run, const jinja_dict *dict, jinja_value key);
void jinja_store(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value);
/* Of (key, value) tuples. */
jinja_list jinja_entries(jinja_run *run, const jinja_dict *dict);

bool jinja_is_true(jinja_value value);
/* Booleans count as both, as in Python. */
bool jinja_is_whole(jinja_value value);
bool jinja_is_number(jinja_value value);
double jinja_real(jinja_value number);
bool jinja_is_iterable(jinja_value value);
jinja_list jinja_iterate(jinja_run *run, jinja_value value);

const char *jinja_kind_name(jinja_value value);
/* Fails with "`use` needs `wanted`, not a ...", or with the name of what is undefined. */
jinja_value jinja_mismatch(jinja_run *run, const char *use, const char *wanted, jinja_value given);

#endif
