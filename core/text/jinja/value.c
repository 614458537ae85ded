#include "text/jinja/value.h"

#include "text/jinja/compare.h"

typedef struct list_store {
    size_t used, capacity;
    bool is_spent; /* as a generator's */
    jinja_value items[];
} list_store;

jinja_value jinja_boolean(bool truth)
{
    return (jinja_value){.kind = JINJA_BOOLEAN, .integer = truth};
}

jinja_value jinja_integer(int64_t integer)
{
    return (jinja_value){.kind = JINJA_INTEGER, .integer = integer};
}

jinja_value jinja_float(double real)
{
    return (jinja_value){.kind = JINJA_FLOAT, .real = real};
}

jinja_value jinja_string(jinja_text text)
{
    return (jinja_value){.kind = JINJA_STRING, .text = text};
}

jinja_value jinja_word(jinja_run *run, const char *word)
{
    return jinja_string(jinja_borrow(run, span_of(word), false));
}

jinja_value jinja_sequence(jinja_kind kind, jinja_list list)
{
    return (jinja_value){.kind = kind, .list = list};
}

static jinja_value pair_of(jinja_run *run, jinja_value first, jinja_value second)
{
    jinja_list items = {0};
    jinja_push(run, &items, first);
    jinja_push(run, &items, second);
    return jinja_sequence(JINJA_TUPLE, items);
}

jinja_value jinja_mapping(jinja_run *run, jinja_kind kind, jinja_dict entries)
{
    jinja_dict *dict = jinja_allocate(run, sizeof *dict);
    if (!dict)
        return JINJA_UNDEFINED_VALUE;
    *dict = entries;
    return (jinja_value){.kind = kind, .dict = dict};
}

jinja_value jinja_at(jinja_list list, size_t index)
{
    return index < list.count ? list.store->items[list.start + index] : JINJA_UNDEFINED_VALUE;
}

void jinja_push(jinja_run *run, jinja_list *list, jinja_value item)
{
    if (!jinja_spend(run, 1))
        return;
    list_store *store = list->store;
    if (!store || list->start + list->count != store->used || store->used == store->capacity) {
        const size_t capacity = 2 * (size_t)list->count + 2;
        store = jinja_allocate(run, sizeof *store + capacity * sizeof item);
        if (!store)
            return;
        *store = (list_store){.used = list->count, .capacity = capacity};
        for (size_t i = 0; i < list->count; i++)
            store->items[i] = jinja_at(*list, i);
        *list = (jinja_list){.store = store, .count = list->count};
    }
    store->items[store->used++] = item;
    list->count++;
}

void jinja_recycle(jinja_list *list)
{
    if (list->store)
        list->store->used = 0;
    list->count = 0;
}

jinja_value *jinja_lookup(jinja_run *run, const jinja_dict *dict, jinja_value key)
{
    for (size_t i = 0; i < dict->values.count; i++)
        if (jinja_equal(run, jinja_at(dict->keys, i), key))
            return &dict->values.store->items[dict->values.start + i];
    return NULL;
}

void jinja_store(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value)
{
    jinja_value *present = jinja_lookup(run, dict, key);
    if (present) {
        *present = value;
    } else {
        jinja_push(run, &dict->keys, key);
        jinja_push(run, &dict->values, value);
    }
}

jinja_list jinja_entries(jinja_run *run, const jinja_dict *dict)
{
    jinja_list entries = {0};
    for (size_t i = 0; i < dict->values.count; i++)
        jinja_push(run, &entries, pair_of(run, jinja_at(dict->keys, i), jinja_at(dict->values, i)));
    return entries;
}

bool jinja_is_true(jinja_value value)
{
    switch (value.kind) {
    case JINJA_UNDEFINED:
    case JINJA_NONE:
        return false;
    case JINJA_BOOLEAN:
    case JINJA_INTEGER:
    case JINJA_FLOAT:
        return jinja_real(value) != 0;
    case JINJA_STRING:
        return value.text.length > 0;
    case JINJA_LIST:
    case JINJA_TUPLE:
    case JINJA_RANGE:
    case JINJA_VIEW:
        return value.list.count > 0;
    case JINJA_DICT:
        return value.dict->values.count > 0;
    default:
        return true;
    }
}

bool jinja_is_whole(jinja_value value)
{
    return (value.kind == JINJA_BOOLEAN || value.kind == JINJA_INTEGER) && !value.is_huge;
}

bool jinja_is_number(jinja_value value)
{
    return value.kind >= JINJA_BOOLEAN && value.kind <= JINJA_FLOAT;
}

double jinja_real(jinja_value number)
{
    if (number.kind == JINJA_FLOAT)
        return number.real;
    return number.is_huge ? (double)(uint64_t)number.integer : (double)number.integer;
}

bool jinja_is_iterable(jinja_value value)
{
    return value.kind == JINJA_UNDEFINED ||
           (value.kind >= JINJA_STRING && value.kind <= JINJA_DICT);
}

static jinja_list characters_of(jinja_run *run, jinja_text text)
{
    jinja_list characters = {0};
    for (size_t at = 0, end; at < text.length && run->status == TENON_OK; at = end) {
        end = at + jinja_character_at(text, at).length;
        jinja_push(run, &characters, jinja_string(jinja_cut(text, at, end)));
    }
    return characters;
}

jinja_list jinja_iterate(jinja_run *run, jinja_value value)
{
    if (!jinja_is_iterable(value))
        jinja_mismatch(run, "going through items", "a list, dict or string", value);
    if (value.kind == JINJA_UNDEFINED || run->status != TENON_OK)
        return (jinja_list){0};
    if (value.kind == JINJA_STRING)
        return characters_of(run, value.text);
    if (value.kind == JINJA_DICT)
        return value.dict->keys;
    if (value.kind == JINJA_GENERATOR && value.list.store) {
        if (value.list.store->is_spent)
            return (jinja_list){0};
        value.list.store->is_spent = true;
    }
    return value.list;
}

const char *jinja_kind_name(jinja_value value)
{
    static const char *const names[] = {
        [JINJA_UNDEFINED] = "an undefined value",
        [JINJA_NONE] = "none",
        [JINJA_BOOLEAN] = "a boolean",
        [JINJA_INTEGER] = "an integer",
        [JINJA_FLOAT] = "a float",
        [JINJA_STRING] = "a string",
        [JINJA_LIST] = "a list",
        [JINJA_TUPLE] = "a tuple",
        [JINJA_RANGE] = "a range",
        [JINJA_VIEW] = "a view of a dict",
        [JINJA_GENERATOR] = "a generator",
        [JINJA_DICT] = "a dict",
        [JINJA_NAMESPACE] = "a namespace",
        [JINJA_LOOP] = "a loop",
        [JINJA_MACRO] = "a macro",
        [JINJA_FUNCTION] = "a function",
    };
    return value.is_huge ? "an integer beyond 63 bits" : names[value.kind];
}

jinja_value jinja_mismatch(jinja_run *run, const char *use, const char *wanted, jinja_value given)
{
    if (given.kind == JINJA_UNDEFINED && given.text.length)
        return jinja_fail(run, "'%.*s' is undefined", JINJA_SHOW(given.text));
    return jinja_fail(run, "%s needs %s, not %s", use, wanted, jinja_kind_name(given));
}
