#include "text/jinja/compare.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* An order is negative, zero or positive, or NaN where a NaN took part. */
static double order_of_numbers(jinja_value left, jinja_value right)
{
    if (jinja_is_whole(left) && jinja_is_whole(right))
        return (left.integer > right.integer) - (left.integer < right.integer);
    return jinja_real(left) == jinja_real(right) ? 0 : jinja_real(left) - jinja_real(right);
}

/* UTF-8 sorts as its code points do. */
static double order_of_texts(jinja_run *run, jinja_text left, jinja_text right)
{
    const size_t shared = MIN(left.length, right.length);
    jinja_spend_on_bytes(run, shared);
    const int order = memcmp(jinja_span(left).bytes, jinja_span(right).bytes, shared);
    return order ? order : (double)left.length - right.length;
}

static size_t equal_prefix(jinja_run *run, jinja_list left, jinja_list right)
{
    size_t count = 0;
    while (count < MIN(left.count, right.count) &&
           jinja_equal(run, jinja_at(left, count), jinja_at(right, count)))
        count++;
    return count;
}

static bool dicts_equal(jinja_run *run, const jinja_dict *left, const jinja_dict *right)
{
    if (left->values.count != right->values.count)
        return false;
    for (size_t i = 0; i < left->values.count; i++) {
        const jinja_value *other = jinja_lookup(run, right, jinja_at(left->keys, i));
        if (!other || !jinja_equal(run, jinja_at(left->values, i), *other))
            return false;
    }
    return true;
}

static bool equal_in_kind(jinja_run *run, jinja_value left, jinja_value right)
{
    switch (left.kind) {
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return true;
    case JINJA_STRING:
        return left.text.length == right.text.length &&
               order_of_texts(run, left.text, right.text) == 0;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_RANGE:
        return left.list.count == right.list.count &&
               equal_prefix(run, left.list, right.list) == left.list.count;
    case JINJA_DICT:
        return left.dict == right.dict || dicts_equal(run, left.dict, right.dict);
    case JINJA_NAMESPACE:
        return left.dict == right.dict;
    default:
        jinja_refuse(run, "comparing %s with another", jinja_kind_name(left));
        return false;
    }
}

bool jinja_equal(jinja_run *run, jinja_value left, jinja_value right)
{
    if (!jinja_enter(run))
        return false;
    const bool equal = jinja_is_number(left) && jinja_is_number(right)
                           ? order_of_numbers(left, right) == 0
                           : left.kind == right.kind && equal_in_kind(run, left, right);
    jinja_leave(run);
    return equal;
}

static double order_of(jinja_run *run, jinja_value left, jinja_value right)
{
    while (left.kind == right.kind && (left.kind == JINJA_LIST || left.kind == JINJA_TUPLE)) {
        const size_t same = equal_prefix(run, left.list, right.list);
        if (same == MIN(left.list.count, right.list.count))
            return (double)left.list.count - right.list.count;
        left = jinja_at(left.list, same);
        right = jinja_at(right.list, same);
    }
    if (jinja_is_number(left) && jinja_is_number(right))
        return order_of_numbers(left, right);
    if (left.kind == JINJA_STRING && right.kind == JINJA_STRING)
        return order_of_texts(run, left.text, right.text);
    jinja_fail(run, "%s and %s have no order", jinja_kind_name(left), jinja_kind_name(right));
    return NAN;
}

static bool contains(jinja_run *run, jinja_value whole, jinja_value part)
{
    if (whole.kind == JINJA_STRING && part.kind == JINJA_STRING)
        return jinja_find(run, whole.text, 0, jinja_span(part.text)) != SIZE_MAX;
    if (whole.kind == JINJA_STRING)
        jinja_mismatch(run, "searching a string", "a string", part);
    if (whole.kind == JINJA_DICT && (part.kind == JINJA_LIST || part.kind == JINJA_DICT))
        jinja_mismatch(run, "searching a dict", "a key", part);

    const jinja_list items = jinja_iterate(run, whole);
    for (size_t i = 0; i < items.count; i++)
        if (jinja_equal(run, jinja_at(items, i), part))
            return true;
    return false;
}

bool jinja_holds(jinja_run *run, jinja_value left, jinja_relation relation, jinja_value right)
{
    switch (relation) {
    case JINJA_EQUAL:
        return jinja_equal(run, left, right);
    case JINJA_NOT_EQUAL:
        return !jinja_equal(run, left, right);
    case JINJA_LESS:
        return order_of(run, left, right) < 0;
    case JINJA_LESS_OR_EQUAL:
        return order_of(run, left, right) <= 0;
    case JINJA_GREATER:
        return order_of(run, left, right) > 0;
    case JINJA_GREATER_OR_EQUAL:
        return order_of(run, left, right) >= 0;
    default:
        return contains(run, right, left) == (relation == JINJA_IN);
    }
}

/* A merge sort of indices, since qsort may not be given keys that have no consistent order. */
static void sort_indices(jinja_run *run, jinja_list keys, jinja_relation comes_first,
                         uint32_t *indices, uint32_t *spare, size_t count)
{
    if (count < 2 || !jinja_spend(run, count))
        return;
    const size_t half = count / 2;
    sort_indices(run, keys, comes_first, indices, spare, half);
    sort_indices(run, keys, comes_first, indices + half, spare, count - half);
    memcpy(spare, indices, half * sizeof *indices);
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        const bool overtakes =
            right < count && jinja_holds(run, jinja_at(keys, indices[right]), comes_first,
                                         jinja_at(keys, spare[left]));
        indices[out] = overtakes ? indices[right++] : spare[left++];
    }
}

jinja_list jinja_sort(jinja_run *run, jinja_list items, jinja_list keys, bool descending)
{
    jinja_list sorted = {0};
    uint32_t *indices = jinja_allocate(run, 2 * sizeof *indices * items.count);
    if (!indices)
        return sorted;
    for (uint32_t i = 0; i < items.count; i++)
        indices[i] = i;
    sort_indices(run, keys, descending ? JINJA_GREATER : JINJA_LESS, indices, indices + items.count,
                 items.count);
    for (size_t i = 0; i < items.count; i++)
        jinja_push(run, &sorted, jinja_at(items, indices[i]));
    return sorted;
}
