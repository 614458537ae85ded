/* The tree that a template is compiled to. Rendering only reads it. */
#ifndef TENON_JINJA_SYNTAX_H
#define TENON_JINJA_SYNTAX_H

#include "text/jinja/arithmetic.h"
#include "text/jinja/builtin.h"
#include "text/jinja/compare.h"

typedef enum node_kind {
    NODE_CONSTANT,    /* value */
    NODE_VARIABLE,    /* name */
    NODE_LIST,        /* [items] */
    NODE_TUPLE,       /* (items) */
    NODE_DICT,        /* {items}, which are a key and its value in turn */
    NODE_ATTRIBUTE,   /* subject.name */
    NODE_ITEM,        /* subject[operand] */
    NODE_SLICE,       /* subject[items], which are start, stop and step */
    NODE_CALL,        /* subject(items) */
    NODE_FILTER,      /* subject | name(items) */
    NODE_TEST,        /* subject is name(items) */
    NODE_ARGUMENT,    /* name=operand; a call's may lack the name, and a macro's the operand */
    NODE_SIGN,        /* subject times value, which is 1 or -1 */
    NODE_NOT,         /* not subject */
    NODE_AND,         /* subject and operand */
    NODE_OR,          /* subject or operand */
    NODE_ARITHMETIC,  /* subject operation operand */
    NODE_COMPARISON,  /* subject items, as in a < b <= c */
    NODE_RELATION,    /* relation operand: one of those items */
    NODE_CONDITIONAL, /* subject if condition else otherwise */
    NODE_CAPTURE,     /* what body prints, in a scope of its own */

    NODE_PRINT, /* subject */
    NODE_IF,    /* if condition: body, else: otherwise */
    NODE_FOR,   /* for subject in operand if condition: body, else: otherwise */
    NODE_SET,   /* subject = operand */
    NODE_MACRO, /* name(items): body */
    NODE_BREAK,
    NODE_CONTINUE,
} node_kind;

typedef struct jinja_node jinja_node;

struct jinja_node {
    node_kind kind;
    uint32_t line;
    jinja_text name;
    union {
        jinja_value value;
        jinja_operator operation;
        jinja_relation relation;
        const jinja_builtin *builtin; /* of a filter or test; NULL if there is none by that name */
    };
    const jinja_node *subject, *operand, *condition, *otherwise;
    const jinja_node *items, *body; /* the first of several */
    const jinja_node *next;         /* among items or statements */
};

/* Fails for a filter or test that has no builtin. */
jinja_value jinja_refuse_unknown(jinja_run *run, const jinja_node *node);

#endif
