#include "text/jinja/arithmetic.h"

#include "text/jinja/print.h"

#include <math.h>

const char *jinja_operator_symbol(jinja_operator operation)
{
    static const char *const symbols[] = {
        [JINJA_ADD] = "+",    [JINJA_SUBTRACT] = "-",      [JINJA_MULTIPLY] = "*",
        [JINJA_DIVIDE] = "/", [JINJA_FLOOR_DIVIDE] = "//", [JINJA_MODULO] = "%",
        [JINJA_POWER] = "**", [JINJA_CONCATENATE] = "~",
    };
    return symbols[operation];
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result)
{
    for (*result = 1; exponent; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*result, base, result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

static bool overflows(int64_t left, jinja_operator operation, int64_t right, int64_t *result)
{
    if (operation == JINJA_ADD)
        return __builtin_add_overflow(left, right, result);
    if (operation == JINJA_SUBTRACT)
        return __builtin_sub_overflow(left, right, result);
    if (operation == JINJA_MULTIPLY)
        return __builtin_mul_overflow(left, right, result);
    if (operation == JINJA_POWER)
        return power_overflows(left, right, result);
    if (left == INT64_MIN && right == -1)
        return true;
    /* Python rounds a quotient down, and C towards zero. */
    const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
    *result = operation == JINJA_MODULO ? left % right + (rounded_up ? right : 0)
                                        : left / right - rounded_up;
    return false;
}

static double calculate_reals(double left, jinja_operator operation, double right)
{
    if (operation == JINJA_ADD)
        return left + right;
    if (operation == JINJA_SUBTRACT)
        return left - right;
    if (operation == JINJA_MULTIPLY)
        return left * right;
    if (operation == JINJA_DIVIDE)
        return left / right;
    if (operation == JINJA_POWER)
        return pow(left, right);
    double rest = fmod(left, right);
    if (rest != 0 && (rest < 0) != (right < 0))
        rest += right;
    return operation == JINJA_MODULO ? copysign(rest, right)
                                     : copysign(round((left - rest) / right), left / right);
}

static jinja_value calculate_numbers(jinja_run *run, jinja_value left, jinja_operator operation,
                                     jinja_value right)
{
    if (operation >= JINJA_DIVIDE && operation <= JINJA_MODULO && jinja_real(right) == 0)
        return jinja_fail(run, "division by zero");
    if (left.kind == JINJA_FLOAT || right.kind == JINJA_FLOAT || operation == JINJA_DIVIDE ||
        (operation == JINJA_POWER && jinja_real(right) < 0)) {
        const double real = calculate_reals(jinja_real(left), operation, jinja_real(right));
        if (operation == JINJA_POWER && !isfinite(real))
            return jinja_refuse(run, "a power that is no finite real number");
        return jinja_float(real);
    }
    int64_t whole;
    if (left.is_huge || right.is_huge || overflows(left.integer, operation, right.integer, &whole))
        return jinja_refuse(run, "arithmetic beyond 63 bits");
    return jinja_integer(whole);
}

static bool is_joinable(jinja_value value)
{
    return value.kind == JINJA_STRING || value.kind == JINJA_LIST || value.kind == JINJA_TUPLE;
}

/* Adding to markup escapes the other side, even though autoescaping is off. */
static jinja_value join(jinja_run *run, jinja_value left, jinja_value right)
{
    if (left.is_markup || right.is_markup) {
        left = jinja_escape(run, left);
        right = jinja_escape(run, right);
    }
    if (left.kind == JINJA_STRING)
        jinja_append(run, &left.text, right.text);
    else
        for (size_t i = 0; i < right.list.count; i++)
            jinja_push(run, &left.list, jinja_at(right.list, i));
    return left;
}

static jinja_value repeat(jinja_run *run, jinja_value part, int64_t times)
{
    jinja_value whole = part.kind == JINJA_STRING ? jinja_string((jinja_text){0})
                                                  : jinja_sequence(part.kind, (jinja_list){0});
    for (; times > 0 && jinja_is_true(part) && jinja_spend(run, 1); times--)
        whole = join(run, whole, part);
    return whole;
}

jinja_value jinja_calculate(jinja_run *run, jinja_value left, jinja_operator operation,
                            jinja_value right)
{
    if (operation == JINJA_CONCATENATE)
        return join(run, jinja_string(jinja_str(run, left)), jinja_string(jinja_str(run, right)));
    if (jinja_is_number(left) && jinja_is_number(right))
        return calculate_numbers(run, left, operation, right);
    if (operation == JINJA_ADD && is_joinable(left) && left.kind == right.kind)
        return join(run, left, right);
    if (operation == JINJA_MULTIPLY && is_joinable(left) && jinja_is_whole(right))
        return repeat(run, left, right.integer);
    if (operation == JINJA_MULTIPLY && is_joinable(right) && jinja_is_whole(left))
        return repeat(run, right, left.integer);
    if (operation == JINJA_MODULO && left.kind == JINJA_STRING)
        return jinja_refuse(run, "formatting with %%");

    const char *symbol = jinja_operator_symbol(operation);
    if (left.kind == JINJA_UNDEFINED || right.kind == JINJA_UNDEFINED)
        return jinja_mismatch(run, symbol, "two values",
                              left.kind == JINJA_UNDEFINED ? left : right);
    return jinja_fail(run, "%s does not work on %s and %s", symbol, jinja_kind_name(left),
                      jinja_kind_name(right));
}
