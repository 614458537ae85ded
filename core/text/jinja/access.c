#include "text/jinja/access.h"

#include "text/jinja/builtin.h"
#include "text/jinja/loop.h"
#include "text/jinja/number.h"

#include <sys/param.h>

static jinja_value missing(jinja_value key)
{
    return (jinja_value){.text = key.kind == JINJA_STRING ? key.text : (jinja_text){0}};
}

static bool is_indexed(jinja_value value)
{
    return value.kind >= JINJA_STRING && value.kind <= JINJA_RANGE;
}

static int64_t indexed_length(jinja_run *run, jinja_value value)
{
    return value.kind == JINJA_STRING ? (int64_t)jinja_character_count(run, value.text)
                                      : value.list.count;
}

/* Of a string or a list, with a step of 1. */
static jinja_value window(jinja_run *run, jinja_value value, int64_t start, int64_t stop)
{
    if (value.kind == JINJA_STRING) {
        value.text = jinja_cut(value.text, jinja_character_offset(run, value.text, (size_t)start),
                               jinja_character_offset(run, value.text, (size_t)stop));
    } else {
        value.list.start += (uint32_t)start;
        value.list.count = (uint32_t)(stop - start);
    }
    return value;
}

static jinja_value element(jinja_run *run, jinja_value value, int64_t index)
{
    const int64_t length = indexed_length(run, value);
    if (index < -length || index >= length)
        return JINJA_UNDEFINED_VALUE;
    index += index < 0 ? length : 0;
    return value.kind == JINJA_STRING ? window(run, value, index, index + 1)
                                      : jinja_at(value.list, (size_t)index);
}

static jinja_value entry(jinja_run *run, jinja_value value, jinja_value key)
{
    const bool has_entries = value.kind == JINJA_DICT || value.kind == JINJA_NAMESPACE;
    const jinja_value *found = has_entries ? jinja_lookup(run, value.dict, key) : NULL;
    return found ? *found : missing(key);
}

jinja_value jinja_attribute(jinja_run *run, jinja_value value, jinja_text name)
{
    if (value.kind == JINJA_UNDEFINED)
        return jinja_mismatch(run, "taking an attribute", "a value", value);
    const jinja_builtin *method = jinja_find_method(run, value, name);
    if (!method)
        return value.kind == JINJA_LOOP ? jinja_loop_attribute(value.loop, name)
                                        : entry(run, value, jinja_string(name));

    jinja_value *receiver = jinja_allocate(run, sizeof *receiver);
    if (!receiver)
        return JINJA_UNDEFINED_VALUE;
    *receiver = value;
    return (jinja_value){.kind = JINJA_FUNCTION, .function = {method, receiver}};
}

jinja_value jinja_item(jinja_run *run, jinja_value value, jinja_value key)
{
    if (value.kind == JINJA_UNDEFINED)
        return jinja_mismatch(run, "taking an item", "a value", value);
    if (is_indexed(value) && jinja_is_whole(key))
        return element(run, value, key.integer);
    const jinja_value found = entry(run, value, key);
    if (found.kind == JINJA_UNDEFINED && key.kind == JINJA_STRING)
        return jinja_attribute(run, value, key.text);
    return found;
}

jinja_value jinja_follow(jinja_run *run, jinja_value value, jinja_value path)
{
    if (path.kind != JINJA_STRING)
        return path.kind == JINJA_NONE ? value : jinja_item(run, value, path);
    for (size_t start = 0, end; start <= path.text.length; start = end + 1) {
        end = jinja_find(run, path.text, start, span_of("."));
        end = MIN(end, path.text.length);
        const jinja_text key = jinja_cut(path.text, start, end);
        const bool is_index =
            key.length && jinja_number_length(jinja_span(key), true) == key.length;
        value = jinja_item(run, value,
                           is_index ? jinja_read_number(run, jinja_span(key)) : jinja_string(key));
    }
    return value;
}

/* Walking backwards, a slice reaches from length - 1 down to -1. */
static int64_t bound(jinja_value given, int64_t length, bool backwards, bool defaults_high)
{
    const int64_t low = -(int64_t)backwards, high = length + low;
    if (given.kind == JINJA_NONE)
        return defaults_high ? high : low;
    const int64_t index = given.integer + (given.integer < 0 ? length : 0);
    return MAX(low, MIN(high, index));
}

jinja_value jinja_slice(jinja_run *run, jinja_value value, jinja_value start, jinja_value stop,
                        jinja_value step)
{
    if (!is_indexed(value))
        return jinja_mismatch(run, "a slice", "a list or a string", value);
    const jinja_value bounds[] = {start, stop, step};
    for (size_t i = 0; i < ARRAY_LENGTH(bounds); i++)
        if (bounds[i].kind != JINJA_NONE && !jinja_is_whole(bounds[i]))
            return jinja_mismatch(run, "a slice", "integers", bounds[i]);
    const int64_t stride = step.kind == JINJA_NONE ? 1 : MIN(step.integer, UINT32_MAX);
    if (stride == 0)
        return jinja_fail(run, "a slice's step is zero");

    const bool backwards = stride < 0;
    const int64_t length = indexed_length(run, value);
    const int64_t first = bound(start, length, backwards, backwards);
    const int64_t end = bound(stop, length, backwards, !backwards);
    if (stride == 1)
        return window(run, value, first, MAX(first, end));

    const jinja_list items = jinja_iterate(run, value);
    jinja_value chosen = window(run, value, 0, 0);
    for (int64_t i = first; (backwards ? i > end : i < end) && jinja_spend(run, 1); i += stride)
        if (value.kind == JINJA_STRING)
            jinja_append(run, &chosen.text, jinja_at(items, (size_t)i).text);
        else
            jinja_push(run, &chosen.list, jinja_at(items, (size_t)i));
    return chosen;
}
