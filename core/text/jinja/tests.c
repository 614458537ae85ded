/* What may follow `is`. */
#include "text/jinja/arithmetic.h"
#include "text/jinja/builtin.h"
#include "text/jinja/compare.h"

#define KIND(name) (1 << JINJA_##name)

/* Jinja2's undefined value has the methods of a sequence and a function, so it passes for both. */
enum {
    NUMBERS = KIND(BOOLEAN) | KIND(INTEGER) | KIND(FLOAT),
    SEQUENCES =
        KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
    ITERABLES = SEQUENCES | KIND(VIEW) | KIND(GENERATOR) | KIND(LOOP),
    CALLABLES = KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(FUNCTION),
};

/* The variant is a set of kinds. */
static jinja_value test_kind(const jinja_call *call)
{
    return jinja_boolean(call->builtin->variant & (1 << call->subject.kind));
}

static jinja_value test_boolean(const jinja_call *call)
{
    return jinja_boolean(call->subject.kind == JINJA_BOOLEAN &&
                         call->subject.integer == call->builtin->variant);
}

static jinja_value test_relation(const jinja_call *call)
{
    return jinja_boolean(jinja_holds(
        call->run, call->subject, (jinja_relation)call->builtin->variant, jinja_argument(call, 0)));
}

/* The variant is the remainder, after dividing by the argument or by 2. */
static jinja_value test_remainder(const jinja_call *call)
{
    const jinja_value divisor = call->bound[0] ? *call->bound[0] : jinja_integer(2);
    const jinja_value rest = jinja_calculate(call->run, call->subject, JINJA_MODULO, divisor);
    return jinja_boolean(jinja_equal(call->run, rest, jinja_integer(call->builtin->variant)));
}

static jinja_value test_sameas(const jinja_call *call)
{
    const jinja_value left = call->subject, right = jinja_argument(call, 0);
    if (left.kind != right.kind)
        return jinja_boolean(false);
    if (left.kind == JINJA_NONE || left.kind == JINJA_BOOLEAN)
        return jinja_boolean(jinja_equal(call->run, left, right));
    if (left.kind == JINJA_DICT || left.kind == JINJA_NAMESPACE)
        return jinja_boolean(left.dict == right.dict);
    return jinja_refuse(call->run, "sameas on %s", jinja_kind_name(left));
}

#define RELATION(name, relation)                                                                   \
    {                                                                                              \
        name, test_relation, relation, .parameters = {"other"}, .required = 1                      \
    }

const jinja_builtin jinja_tests[] = {
    {"defined", test_kind, .variant = ~KIND(UNDEFINED)},
    {"undefined", test_kind, .variant = KIND(UNDEFINED)},
    {"none", test_kind, .variant = KIND(NONE)},
    {"boolean", test_kind, .variant = KIND(BOOLEAN)},
    {"integer", test_kind, .variant = KIND(INTEGER)},
    {"float", test_kind, .variant = KIND(FLOAT)},
    {"number", test_kind, .variant = NUMBERS},
    {"string", test_kind, .variant = KIND(STRING)},
    {"mapping", test_kind, .variant = KIND(DICT)},
    {"sequence", test_kind, .variant = SEQUENCES},
    {"iterable", test_kind, .variant = ITERABLES},
    {"callable", test_kind, .variant = CALLABLES},
    {"true", test_boolean, .variant = true},
    {"false", test_boolean, .variant = false},
    {"even", test_remainder, .variant = 0},
    {"odd", test_remainder, .variant = 1},
    {"divisibleby", test_remainder, 0, .parameters = {"num"}, .required = 1},
    {"sameas", test_sameas, .parameters = {"other"}, .required = 1},
    RELATION("in", JINJA_IN),
    RELATION("equalto", JINJA_EQUAL),
    RELATION("eq", JINJA_EQUAL),
    RELATION("==", JINJA_EQUAL),
    RELATION("ne", JINJA_NOT_EQUAL),
    RELATION("!=", JINJA_NOT_EQUAL),
    RELATION("lessthan", JINJA_LESS),
    RELATION("lt", JINJA_LESS),
    RELATION("<", JINJA_LESS),
    RELATION("le", JINJA_LESS_OR_EQUAL),
    RELATION("<=", JINJA_LESS_OR_EQUAL),
    RELATION("greaterthan", JINJA_GREATER),
    RELATION("gt", JINJA_GREATER),
    RELATION(">", JINJA_GREATER),
    RELATION("ge", JINJA_GREATER_OR_EQUAL),
    RELATION(">=", JINJA_GREATER_OR_EQUAL),
    {0},
};
