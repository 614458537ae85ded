#include "config/value.h"

#include "base/error.h"
#include "config/spelling.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *value_of_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool value_read_boolean(const char *text, bool *value)
{
    static const char *const words[][2] = {
        {"false", "true"}, {"no", "yes"}, {"off", "on"}, {"0", "1"}};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
        if (spelling_equal(text, words[i][false]) || spelling_equal(text, words[i][true])) {
            *value = spelling_equal(text, words[i][true]);
            return true;
        }
    }
    return false;
}

static const char *after_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

static size_t digit_count(const char *text)
{
    return strspn(text, "0123456789");
}

static bool is_integer(const char *text)
{
    text = after_sign(text);
    return *text && !text[digit_count(text)];
}

bool value_read_integer(const char *text, int64_t *value)
{
    if (!is_integer(text))
        return false;
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return errno == 0;
}

/* A program that embeds the engine may have set a locale with a decimal comma. */
static long double leading_decimal(const char *text)
{
    const locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!plain)
        return NAN;
    const long double value = strtold_l(text, NULL, plain);
    freelocale(plain);
    return value;
}

bool value_read_number(const char *text, double *value)
{
    const char *whole = after_sign(text), *point = whole + digit_count(whole);
    const char *fraction = point + (*point == '.'), *rest = fraction + digit_count(fraction);
    const bool has_exponent = (*rest == 'e' || *rest == 'E') && is_integer(rest + 1);
    if ((point == whole && rest == fraction) || (*rest && !has_exponent))
        return false;
    *value = (double)leading_decimal(text);
    return isfinite(*value);
}

void value_write_number(double value, char text[VALUE_NUMBER_BYTES])
{
    snprintf(text, VALUE_NUMBER_BYTES, "%.15g", value);
    const char *own_point = nl_langinfo(RADIXCHAR);
    char *point = strstr(text, own_point);
    if (point) {
        const char *fraction = point + strlen(own_point);
        *point = '.';
        memmove(point + 1, fraction, strlen(fraction) + 1);
    }
}

/* 0 for a unit that does not exist. */
static uint64_t unit_size(const char *unit, bool is_bytes)
{
    static const char *const prefixes[] = {"k", "m", "g", "t"};
    const char prefix[] = {unit[0], '\0'};
    if (!*unit || (is_bytes && strcmp(unit, "B") == 0))
        return 1;

    uint64_t decimal = 1;
    uint64_t binary = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) {
        decimal *= 1000;
        binary *= 1024;
        if (!spelling_equal(prefix, prefixes[i]))
            continue;
        if (!unit[1])
            return unit[0] == prefixes[i][0] ? decimal : binary;
        if (is_bytes && spelling_equal(unit + 1, "b"))
            return decimal;
        if (is_bytes && (spelling_equal(unit + 1, "ib") || spelling_equal(unit + 1, "i")))
            return binary;
    }
    return 0;
}

bool value_read_quantity(const char *text, bool is_bytes, uint64_t *value)
{
    const char *whole = text + (*text == '+'), *point = whole + digit_count(whole);
    const size_t fraction_length = *point == '.' ? digit_count(point + 1) : 0;
    const char *rest = fraction_length ? point + 1 + fraction_length : point;
    const uint64_t unit = unit_size(rest + (*rest == ' '), is_bytes);
    if (point == whole || unit == 0 || (unit == 1 && fraction_length))
        return false;

    const long double amount = roundl(leading_decimal(text) * (long double)unit);
    if (!(amount < 0x1p63L))
        return false;
    *value = (uint64_t)amount;
    return true;
}
