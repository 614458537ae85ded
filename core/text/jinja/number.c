#include "text/jinja/number.h"

#include <errno.h>
#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DIGITS = 17,        /* enough for any double */
    STEPS_PER_ATTEMPT = 32, /* printing a double and reading it back */
};

/* The fewest digits that read back as `magnitude`. Returns the first one's power of ten. */
static int shortest_digits(jinja_run *run, double magnitude, char digits[MAX_DIGITS + 1])
{
    char printed[48];
    int precision = 0;
    do
        (void)snprintf(printed, sizeof printed, "%.*e", precision++, magnitude);
    while (strtod(printed, NULL) != magnitude && precision < MAX_DIGITS);
    jinja_spend(run, (uint64_t)precision * STEPS_PER_ATTEMPT);

    const char *at = printed;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            *digits++ = *at;
    *digits = '\0';
    return (int)strtol(at + 1, NULL, 10);
}

static void print_finite(jinja_run *run, double real, char *out, size_t size)
{
    static const char zeros[] = "000000000000000";
    const char *sign = signbit(real) ? "-" : "";
    char digits[MAX_DIGITS + 1] = "";
    const int power = shortest_digits(run, fabs(real), digits);
    const int count = (int)strlen(digits), whole = power + 1;
    if (power < -4 || power >= 16)
        (void)snprintf(out, size, "%s%c%s%se%+03d", sign, digits[0], count > 1 ? "." : "",
                       digits + 1, power);
    else if (whole <= 0)
        (void)snprintf(out, size, "%s0.%.*s%s", sign, -whole, zeros, digits);
    else if (count <= whole)
        (void)snprintf(out, size, "%s%s%.*s.0", sign, digits, whole - count, zeros);
    else
        (void)snprintf(out, size, "%s%.*s.%s", sign, whole, digits, digits + whole);
}

void jinja_append_number(jinja_run *run, jinja_text *text, jinja_value number)
{
    char printed[64];
    jinja_spend(run, 4);
    if (number.is_huge)
        (void)snprintf(printed, sizeof printed, "%" PRIu64, (uint64_t)number.integer);
    else if (number.kind == JINJA_INTEGER)
        (void)snprintf(printed, sizeof printed, "%" PRId64, number.integer);
    else if (isfinite(number.real))
        print_finite(run, number.real, printed, sizeof printed);
    else
        (void)snprintf(printed, sizeof printed, "%s%s", number.real < 0 ? "-" : "",
                       isnan(number.real) ? "nan" : "inf");
    jinja_append_own(run, text, printed);
}

static bool is_one_of(text_span text, size_t at, const char *set)
{
    return at < text.length && text.bytes[at] && strchr(set, text.bytes[at]);
}

/* Where the digits at `start` end. An underscore may stand between two. */
static size_t skip_digits(text_span text, size_t start)
{
    static const char digits[] = "0123456789";
    size_t at = start;
    while (is_one_of(text, at, digits) ||
           (at > start && is_one_of(text, at, "_") && is_one_of(text, at + 1, digits)))
        at++;
    return at;
}

static size_t skip_exponent(text_span text, size_t at)
{
    if (!is_one_of(text, at, "eE"))
        return at;
    const size_t digits = at + 1 + is_one_of(text, at + 1, "+-");
    return skip_digits(text, digits) > digits ? skip_digits(text, digits) : at;
}

size_t jinja_number_length(text_span text, bool integers_only)
{
    size_t end = skip_digits(text, 0);
    if (end == 0 || integers_only)
        return end;
    if (is_one_of(text, end, ".") && skip_digits(text, end + 1) > end + 1)
        end = skip_digits(text, end + 1);
    return skip_exponent(text, end);
}

jinja_value jinja_read_number(jinja_run *run, text_span text)
{
    const size_t start = is_one_of(text, 0, "+-"), whole_end = skip_digits(text, start);
    const bool has_point = is_one_of(text, whole_end, ".");
    const size_t digits_end = has_point ? skip_digits(text, whole_end + 1) : whole_end;
    if (!jinja_spend(run, digits_end) || digits_end - start == has_point ||
        skip_exponent(text, digits_end) != text.length)
        return JINJA_UNDEFINED_VALUE;

    /* As the C library wants it: terminated, with the locale's point and without underscores. */
    const char *point = nl_langinfo(RADIXCHAR);
    char *plain = jinja_allocate(run, text.length + strlen(point) + 1), *end = plain;
    if (!plain)
        return JINJA_UNDEFINED_VALUE;
    for (size_t i = 0; i < text.length; i++)
        if (text.bytes[i] == '.')
            end = stpcpy(end, point);
        else if (text.bytes[i] != '_')
            *end++ = text.bytes[i];
    *end = '\0';

    if (whole_end < text.length)
        return jinja_float(strtod(plain, NULL));
    errno = 0;
    const long long whole = strtoll(plain, NULL, 10);
    return errno ? jinja_refuse(run, "an integer beyond 63 bits") : jinja_integer(whole);
}
