/* Schemas against the jsonschema package's recorded verdicts, and masks against their definition.
 */
#include "base/random.h"
#include "text/grammar/automaton.h"
#include "text/grammar/matcher.h"
#include "text/grammar/schema.h"
#include "text/grammar/schema_cache.h"
#include "text/json_text.h"

#include "../base/testing.h"

#include <json_tokener.h>

/* One tokenizer is byte-level, and one has byte fallback. Both split characters. */
static tokenizer *encoders[2];
static token_index indices[2];
static json_object *recorded;

/* One completion. The last id lies beyond the tokenizer's, and is the end token. */
typedef struct walk {
    const token_index *index;
    int32_t end_token;
    grammar grammar;
    matcher *matcher;
} walk;

static void walk_start(walk *self, size_t encoder, text_span schema)
{
    *self =
        (walk){.index = &indices[encoder], .end_token = (int32_t)tokenizer_size(encoders[encoder])};
    ASSERT_OK(schema_compile(schema, &self->grammar, &error));
    const matcher_args args = {&self->grammar, self->index, &self->end_token, 1};
    ASSERT_OK(matcher_create(&args, &self->matcher, &error));
}

static void walk_end(walk *self)
{
    matcher_destroy(self->matcher);
    grammar_free(&self->grammar);
}

static bool allows(const uint32_t *mask, uint32_t token)
{
    return (mask[token / 32] >> token % 32) & 1;
}

static text_span bytes_of(const walk *self, uint32_t token)
{
    text_span bytes;
    bytes.bytes = tokenizer_token_bytes(self->index->tokenizer, token, &bytes.length);
    return tokenizer_is_special(self->index->tokenizer, token) ? span_of("") : bytes;
}

/* Cuts the text into tokens at random. False if one that it could go on with is barred. */
static bool can_write(walk *self, text_span text, random_stream *random)
{
    while (text.length) {
        const uint32_t *mask = matcher_mask(self->matcher);
        uint32_t chosen = TOKEN_NONE, fitting = 0;
        for (uint32_t token = 0; token < (uint32_t)self->end_token; token++) {
            if (!bytes_of(self, token).length || !span_starts_with(text, bytes_of(self, token)))
                continue;
            if (!allows(mask, token))
                return false;
            chosen = random_below(random, ++fitting) ? chosen : token;
        }
        assert_int_not_equal(chosen, TOKEN_NONE);
        matcher_accept(self->matcher, chosen);
        text = span_slice(text, bytes_of(self, chosen).length, text.length);
    }
    return allows(matcher_mask(self->matcher), (uint32_t)self->end_token);
}

static void check_verdicts(const char *list, bool expected)
{
    const json_object *cases = json_member(recorded, "cases");
    random_stream random = {.seed = 9};
    size_t checked = 0;
    for (size_t i = 0; i < json_length(cases); i++) {
        const json_object *each = json_object_array_get_idx(cases, i);
        const text_span schema = json_span(json_member(each, "schema"));
        for (size_t j = 0; j < json_length(json_member(each, list)); j++, checked++) {
            const text_span text = json_span(json_object_array_get_idx(json_member(each, list), j));
            walk current;
            walk_start(&current, checked % 2, schema);
            if (can_write(&current, text, &random) != expected)
                FAIL_TEST("%s is %s for %s", text.bytes, list, schema.bytes);
            walk_end(&current);
        }
    }
    assert_true(checked > 100);
}

static void valid_documents_stay_reachable(void **state)
{
    (void)state;
    check_verdicts("valid", true);
}

static void invalid_documents_cannot_end(void **state)
{
    (void)state;
    check_verdicts("invalid", false);
}

static automaton_state state_after(automaton *plain, automaton_state state, text_span bytes)
{
    for (size_t i = 0; i < bytes.length && state != STATE_DEAD; i++)
        state = automaton_step(plain, state, (uint8_t)bytes.bytes[i]);
    return bytes.length ? state : STATE_DEAD;
}

/* Beside the matcher runs an automaton that is never trimmed, and tries each token by itself. */
static void wander(walk *self, size_t length, random_stream *random)
{
    automaton plain;
    automaton_state state = automaton_start(&plain, &self->grammar);
    while (length-- && !matcher_is_done(self->matcher)) {
        const uint32_t *mask = matcher_mask(self->matcher);
        uint32_t chosen = TOKEN_NONE, allowed = 0;
        for (uint32_t token = 0; token < (uint32_t)self->end_token; token++) {
            assert_int_equal(allows(mask, token),
                             state_after(&plain, state, bytes_of(self, token)) != STATE_DEAD);
            if (allows(mask, token) && random_below(random, ++allowed) == 0)
                chosen = token;
        }
        assert_int_equal(allows(mask, (uint32_t)self->end_token), plain.rows[state].is_match);
        assert_int_not_equal(chosen, TOKEN_NONE);
        matcher_accept(self->matcher, chosen);
        state = state_after(&plain, state, bytes_of(self, chosen));
    }
    automaton_free(&plain);
}

static void masks_hold_exactly_the_tokens_that_fit_and_never_none(void **state)
{
    (void)state;
    const json_object *cases = json_member(recorded, "cases");
    random_stream random = {.seed = 10};
    walk current;
    for (size_t i = 0; i < 4 * json_length(cases); i++) {
        walk_start(&current, i % 2,
                   json_span(json_member(json_object_array_get_idx(cases, i / 4), "schema")));
        wander(&current, 60, &random);
        walk_end(&current);
    }
    /* Each character here is a state of its own, so the matcher must forget some on the way. */
    walk_start(&current, 0,
               span_of("{\"type\": \"array\", \"minItems\": 2, \"items\": "
                       "{\"type\": \"string\", \"minLength\": 200, \"maxLength\": 210}}"));
    wander(&current, 400, &random);
    walk_end(&current);
}

/* Makes a schema from keywords and values that are drawn without regard for each other. */
static json_object *random_schema(random_stream *random, size_t depth)
{
    static const char *const names[] = {
        "type",     "enum",        "const",    "anyOf",
        "$ref",     "properties",  "required", "additionalProperties",
        "items",    "prefixItems", "minItems", "maxItems",
        "maxLength"};
    static const char *const values[] = {"null",        "true",          "false",        "0",
                                         "2",           "\"array\"",     "\"object\"",   "\"#\"",
                                         "\"#/items\"", "\"#/anyOf/0\"", "\"#/const/\"", "\"#~\"",
                                         "[]",          "[\"items\"]"};
    json_object *schema = json_object_new_object();
    for (uint32_t count = random_below(random, 3); depth && count; count--) {
        json_object *value =
            random_below(random, 2)
                ? json_tokener_parse(values[random_below(random, ARRAY_LENGTH(values))])
                : random_schema(random, depth - 1);
        if (random_below(random, 4) == 0) {
            json_object *list = json_object_new_array();
            json_object_array_add(list, value);
            json_object_array_add(list, random_schema(random, depth - 1));
            value = list;
        }
        json_object_object_add(schema, names[random_below(random, ARRAY_LENGTH(names))], value);
    }
    return schema;
}

static void random_schemas_are_refused_or_have_no_dead_end(void **state)
{
    (void)state;
    random_stream random = {.seed = 11};
    size_t followed = 0;
    for (size_t i = 0; i < 3000; i++) {
        json_object *schema = random_schema(&random, 3);
        const text_span text = span_of(json_object_to_json_string(schema));
        walk current;
        if (json_object_object_length(schema) &&
            schema_compile(text, &current.grammar, &(tenon_error){""}) == TENON_OK) {
            grammar_free(&current.grammar);
            walk_start(&current, 0, text);
            wander(&current, 8, &random);
            walk_end(&current);
            followed++;
        }
        json_object_put(schema);
    }
    assert_true(followed > 100);
}

static void what_cannot_be_enforced_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\"items\": {\"pattern\": \"a\"}}", "\"pattern\" cannot be enforced"},
        {"{\"properties\": {\"a\": {\"$id\": \"b\"}}}", "\"$id\" cannot be enforced"},
        {"{\"properties\": {\"a\": {\"properties\": {\"b\": {\"minimum\": 1}, \"c\": {}}}}}",
         "schema: property \"b\": \"minimum\" cannot be enforced"},
        {"{\"enum\": [\"a\"], \"minLength\": 2}",
         "\"minLength\" cannot be enforced beside \"enum\""},
        {"{\"type\": \"null\", \"anyOf\": [{}]}", "\"anyOf\" cannot be enforced beside \"type\""},
        {"{\"allOf\": [{}, {}]}", "only with one schema"},
        {"{\"type\": \"text\"}", "value of \"type\""},
        {"{\"maxItems\": -1}", "value of \"maxItems\""},
        {"{\"required\": [1]}", "value of \"required\""},
        {"{\"properties\": {\"a\": null}}", "null is no schema"},
        {"{\"anyOf\": [3]}", "not int"},
        {"{\"$ref\": \"other.json\"}", "finds nothing at other.json"},
        {"{\"$ref\": \"#/$defs/a\"}", "finds nothing at #/$defs/a"},
        {"{\"anyOf\": [{\"type\": \"null\"}, {\"$ref\": \"#\"}]}", "in a circle"},
        {"{\"type\": \"array\", \"minItems\": 1, \"items\": {\"$ref\": \"#\"}}", "no document"},
        {"{\"type\": \"string\", \"minLength\": 2, \"maxLength\": 1}", "no document"},
        {"{\"maxLength\": 4000000000}", "more than 200000 states"},
        {"{\"minItems\": 4000000000}", "more than 200000 states"},
        {"{\"const\": \"\xFF\"}", "not UTF-8"},
        {"{", "the JSON schema: line 1 is not valid JSON"},
    };
    grammar compiled;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        ASSERT_FAILS(schema_compile(span_of(cases[i][0]), &compiled, &error), TENON_ERROR_INVALID,
                     cases[i][1]);
}

/* Every bracket doubles the ways in which the text can be read. */
static void an_ambiguous_schema_meets_a_bound(void **state)
{
    (void)state;
    walk current;
    walk_start(&current, 0,
               span_of("{\"anyOf\": [{\"type\": \"array\", \"items\": {\"$ref\": \"#\"}},"
                       "{\"type\": \"array\", \"items\": {\"$ref\": \"#\"}}]}"));
    assert_false(
        can_write(&current, span_of("[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["), &(random_stream){0}));
    ASSERT_FAILS(matcher_check(current.matcher, &error), TENON_ERROR_INVALID, "too many ways");
    walk_end(&current);
}

static const grammar *take_bounded_string(schema_cache *cache, size_t length)
{
    char text[64];
    snprintf(text, sizeof text, "{\"type\": \"string\", \"maxLength\": %zu}", length);
    const grammar *taken;
    ASSERT_OK(schema_cache_take(cache, span_of(text), &taken, &error));
    return taken;
}

static bool is_cached(schema_cache *cache, size_t length)
{
    const uint64_t before = schema_cache_compiled_count(cache);
    schema_cache_give_back(take_bounded_string(cache, length));
    return schema_cache_compiled_count(cache) == before;
}

static void the_cache_keeps_the_latest_used_within_its_bounds(void **state)
{
    (void)state;
    schema_cache *cache;
    ASSERT_OK(schema_cache_create(&cache, &error));
    const grammar *held = take_bounded_string(cache, 1);
    for (size_t length = 2; length <= SCHEMA_CACHE_ENTRIES + 2; length++) {
        assert_false(is_cached(cache, length));
        assert_true(is_cached(cache, 2));
    }
    assert_true(is_cached(cache, 4));
    assert_false(is_cached(cache, 3));
    assert_false(is_cached(cache, 1));

    automaton forgotten;
    const automaton_state start = automaton_start(&forgotten, held);
    assert_int_not_equal(state_after(&forgotten, start, span_of("\"a\"")), STATE_DEAD);
    assert_int_equal(state_after(&forgotten, start, span_of("\"ab")), STATE_DEAD);
    automaton_free(&forgotten);
    schema_cache_give_back(held);

    /* Each takes more than 2 MiB. */
    for (size_t i = 0; i < SCHEMA_CACHE_BYTES >> 21; i++)
        assert_false(is_cached(cache, 90000 + i));
    assert_false(is_cached(cache, 90000));
    schema_cache_destroy(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_documents_stay_reachable),
        cmocka_unit_test(invalid_documents_cannot_end),
        cmocka_unit_test(masks_hold_exactly_the_tokens_that_fit_and_never_none),
        cmocka_unit_test(random_schemas_are_refused_or_have_no_dead_end),
        cmocka_unit_test(what_cannot_be_enforced_is_named),
        cmocka_unit_test(an_ambiguous_schema_meets_a_bound),
        cmocka_unit_test(the_cache_keeps_the_latest_used_within_its_bounds),
    };
    static const char *const folders[] = {"tests/text/recorded/llama3",
                                          "tests/text/recorded/mistral"};
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        ASSERT_OK(tokenizer_open(source_path(folders[i]).text, &encoders[i], &error));
        ASSERT_OK(
            token_index_build(&indices[i], encoders[i], tokenizer_size(encoders[i]) + 1, &error));
    }
    ASSERT_OK(json_load(source_path("tests/grammar/recorded.json").text, &recorded, &error));
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    json_object_put(recorded);
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        token_index_free(&indices[i]);
        tokenizer_close(encoders[i]);
    }
    return failures;
}
