/* What recorded cases cannot show of the interpreter: refusals, dates, bounds and damage. */
#include "base/random.h"
#include "text/jinja/jinja.h"
#include "text/jinja/json.h"
#include "text/json_text.h"

#include "../base/testing.h"

#include <sys/param.h>

static const jinja_limits tight = {.bytes = 1 << 20, .steps = 200000, .depth = 512};

typedef struct rendering {
    jinja_limits limits, used;
    const json_object *variables; /* or NULL */
    size_t length;
    char start[64]; /* of the text */
} rendering;

static tenon_status render_span(text_span source, rendering *job, tenon_error *error)
{
    jinja_template template;
    TENON_TRY(jinja_compile(&template, source, error));
    jinja_run run = {.limits = job->limits, .error = error, .now = 1709600523};
    const jinja_value variables = jinja_from_json(&run, job->variables);
    const text_span text = jinja_span(jinja_render(
        &template, &run, variables.kind == JINJA_DICT ? *variables.dict : (jinja_dict){0}));
    assert_int_equal(unicode_valid_length(text), text.length);
    assert_int_equal(run.used.depth, 0);
    assert_true(run.used.bytes <= run.limits.bytes);
    job->used = run.used;
    job->length = text.length;
    (void)snprintf(job->start, sizeof job->start, "%.*s", (int)text.length, text.bytes);
    jinja_run_free(&run);
    jinja_template_free(&template);
    return run.status;
}

static tenon_status render(const char *source, tenon_error *error)
{
    return render_span(span_of(source), &(rendering){.limits = tight}, error);
}

static void what_is_lacking_is_named_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n{% include 'a' %}", "line 2: the tag 'include' is not supported: set chat_template"},
        {"{#\n\n#}{% call a() %}{% endcall %}", "line 3: the tag 'call'"},
        {"{{ 'a\nb'\n| wordwrap }}", "line 3: the filter 'wordwrap'"},
        {"{% if 1 -%}\n\n{{ 1 is lower }}{% endif %}", "line 3: the test 'lower'"},
        {"\r\n{{ ['a'] | map('center') }}", "line 2: the filter 'center'"},
        {"{{ 'a'.zfill(2) }}", "line 1: the method 'zfill'"},
        {"{{ ('a' | safe).join('<>') }}", "the method 'join' after safe"},
        {"{{ lipsum() }}", "the function 'lipsum'"},
        {"{{ '1' | int(base=2) }}", "the argument 'base' of int"},
        {"{{ 'a'.find('a', 1) }}", "argument 2 of find"},
        {"{{ '%s' % 1 }}", "formatting with %"},
        {"{{ dict(**{}) }}", "unpacking arguments"},
        {"{% for a in [] recursive %}{% endfor %}", "a recursive loop"},
        {"{% macro m() %}{{ varargs }}{% endmacro %}", "a macro's 'varargs'"},
        {"{{ 2 ** 63 }}", "beyond 63 bits"},
        {"{{ 9223372036854775808 }}", "beyond 63 bits"},
        {"{{ (-9223372036854775807 - 1) // -1 }}", "beyond 63 bits"},
        {"{{ {}.items() }}", "printing a view of a dict"},
        {"{{ '\\ud800' }}", "U+D800"},
        {"{{ strftime_now('%999999Y') }}", "the date format '%999999Y'"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        ASSERT_FAILS(render(cases[i][0], &error), TENON_ERROR_UNSUPPORTED, cases[i][1]);
}

static void faults_are_named_with_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n{{ a.b }}", "line 2: 'a' is undefined"},
        {"{% macro m() %}\n\n{{ 'a' + none }}{% endmacro %}\n{{ m() }}",
         "line 3: + does not work on a string and none"},
        {"{% if 1 %}\n{% endfor %}", "line 2: expected 'endif', but found 'endfor'"},
        {"\n\n{{ 'a }}\n", "line 3: a string is not closed"},
        {"\xFF", "not UTF-8"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        ASSERT_FAILS(render(cases[i][0], &error), TENON_ERROR_INVALID, cases[i][1]);
}

static void dates_are_local(void **state)
{
    (void)state;
    assert_int_equal(setenv("TZ", "WEST+2", 1), 0);
    tzset();
    rendering job = {.limits = tight};
    ASSERT_OK(render_span(span_of("{{ strftime_now('%d %b %Y, %-m/%-d %H:%M:%S %A 5%%') }}"), &job,
                          &error));
    assert_string_equal(job.start, "04 Mar 2024, 3/4 23:02:03 Monday 5%");
}

static void endless_work_meets_a_bound(void **state)
{
    (void)state;
#define DOUBLED(start, twice)                                                                      \
    "{% set s = namespace(a=" start ", b=" start ") %}{% for i in range(90) %}{% set s.a = " twice \
    " %}{% set s.b = [s.b, s.b] %}{% endfor %}"
    static const char *const cases[][2] = {
        {"{% set r = range(999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
         "steps"},
        {"{% macro m(n) %}{% if n %}{{ m(n - 1) ~ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
         "steps"},
        {"{% set t = 'a' * 9999 %}{% for i in range(999) %}{% if 'b' in t %}{% endif %}{% endfor "
         "%}",
         "steps"},
        {DOUBLED("1", "[s.a, s.a]") "{{ s.a == s.b }}", "steps"},
        {DOUBLED("'a' * 999", "[s.a, s.a]") "{{ s.a | tojson }}", "memory"},
        {DOUBLED("'a'", "s.a + s.a"), "memory"},
        {DOUBLED("[1]", "s.a + s.a"), "memory"},
        {"{{ 'abcdefgh' * 9000000000000000000 }}", "memory"},
        {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "levels deep"},
        {"{% set s = namespace(a=1) %}{% for i in range(999) %}{% set s.a = [s.a] %}{% endfor %}"
         "{{ s.a }}",
         "levels deep"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        ASSERT_FAILS(render(cases[i][0], &error), TENON_ERROR_INVALID, cases[i][1]);
}

static void deep_syntax_meets_a_bound(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{{", "(", ""},
        {"{{", "[", ""},
        {"{{", "-", ""},
        {"{{", " not", ""},
        {"{{ 1", " if 0 else 1", "}}"},
        {"{{ 1", "+1", "}}"},
        {"{{ a", "|trim", "}}"},
        {"{{ a", " is in a(a", ""},
        {"", "{% if 1 %}", ""},
        {"{% if 0 %}", "{% elif 0 %}", "{% endif %}"},
        {"{% for ", "(", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        text_buffer source = {0};
        ASSERT_OK(buffer_append(&source, span_of(cases[i][0]), &error));
        for (size_t level = 0; level < 20000; level++)
            ASSERT_OK(buffer_append(&source, span_of(cases[i][1]), &error));
        ASSERT_OK(buffer_append(&source, span_of(cases[i][2]), &error));
        ASSERT_FAILS(render_span(buffer_span(&source), &(rendering){.limits = tight}, &error),
                     TENON_ERROR_INVALID, "levels deep");
        free(source.bytes);
    }
}

static void gathering_a_long_chat_takes_linear_memory(void **state)
{
    (void)state;
    rendering job = {.limits = JINJA_LIMITS};
    ASSERT_OK(render_span(span_of("{% set s = namespace(text='', all=[]) %}{% set m = 'a' * 99 %}"
                                  "{% for i in range(10000) %}{% set s.text = s.text + m + '.' %}"
                                  "{% set s.all = s.all + [i] %}{% endfor %}{{ s.text }}"),
                          &job, &error));
    assert_int_equal(job.length, 1000000);
    assert_true(job.used.bytes < 20 * job.length);
}

static text_span random_template(const json_object *suites, random_stream *random)
{
    /* The first suite has the snippets, and each of the others one whole template. */
    const size_t suite =
        random_below(random, 8) ? 0 : random_below(random, (uint32_t)json_length(suites));
    const json_object *cases = json_member(json_object_array_get_idx(suites, suite), "cases");
    const size_t index = random_below(random, (uint32_t)json_length(cases));
    return json_span(json_member(json_object_array_get_idx(cases, index), "template"));
}

/* Mostly between words, so that many mutants still compile. */
static size_t random_place(text_span text, size_t from, size_t reach, random_stream *random)
{
    const size_t at = from + random_below(random, (uint32_t)MIN(reach, text.length - from) + 1);
    return random_below(random, 8) ? span_find(text, at, span_of(" ")) : at;
}

/* Puts a stretch of one template in the place of a stretch of another. */
static text_buffer mutant(const json_object *suites, random_stream *random)
{
    const text_span host = random_template(suites, random), donor = random_template(suites, random);
    const size_t cut = random_place(host, 0, host.length, random);
    const size_t graft = random_place(donor, 0, donor.length, random);
    const text_span pieces[] = {
        span_slice(host, 0, cut),
        span_slice(donor, graft, random_place(donor, graft, 8, random)),
        span_slice(host, random_place(host, cut, 8, random), host.length),
    };
    text_buffer source = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(pieces); i++)
        ASSERT_OK(buffer_append(&source, pieces[i], &error));
    return source;
}

/* Low limits cut renderings off at every kind of place. The sanitizers judge the rest. */
static void mutants_end_in_text_or_an_error(void **state)
{
    (void)state;
    json_object *root;
    ASSERT_OK(json_load(source_path("tests/chat/recorded.json").text, &root, &error));
    const json_object *suites = json_member(root, "suites");
    json_object *chat =
        json_object_array_get_idx(json_member(json_object_array_get_idx(suites, 0), "chats"), 0);
    json_object *variables = json_member(chat, "chat_template_kwargs");
    json_object_object_add(variables, "messages", json_object_get(json_member(chat, "messages")));

    const char *wanted = getenv("TEST_MUTANTS");
    const size_t count = wanted ? strtoul(wanted, NULL, 10) : 10000;
    size_t rendered = 0;
    random_stream random = {.seed = 5};
    for (size_t i = 0; i < count; i++) {
        const text_buffer source = mutant(suites, &random);
        rendering job = {.limits = tight, .variables = variables};
        if (i % 2)
            job.limits.steps = 300 + random_below(&random, 1500);
        tenon_error error = {""};
        const tenon_status status = render_span(buffer_span(&source), &job, &error);
        const text_span message = span_of(error.message);
        assert_int_equal(unicode_valid_length(message), message.length);
        assert_true(status == TENON_OK ? message.length == 0 : status <= TENON_ERROR_UNSUPPORTED);
        rendered += status == TENON_OK;
        free(source.bytes);
    }
    json_object_put(root);
    assert_in_range(rendered, count / 20, count - count / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_lacking_is_named_with_its_line),
        cmocka_unit_test(faults_are_named_with_their_line),
        cmocka_unit_test(dates_are_local),
        cmocka_unit_test(endless_work_meets_a_bound),
        cmocka_unit_test(deep_syntax_meets_a_bound),
        cmocka_unit_test(gathering_a_long_chat_takes_linear_memory),
        cmocka_unit_test(mutants_end_in_text_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
