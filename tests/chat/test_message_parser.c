/* What a model wrote, split into reasoning, content and calls: the same wherever it is cut. */
#include "text/message_parser.h"

#include "../base/testing.h"
#include "base/random.h"

#define CALL "{\"name\": \"f\", \"arguments\": {\"a\": [1, {}]}}"
#define FOUND "f({\"a\": [1, {}]})"
#define LLAMA_CALL "{\"name\": \"g\", \"parameters\": {}}"
#define TRICKY "{\"s\": \"}</tool_call>\\\"\\\\\", \"n\": 123456789012345678901234567890}"

typedef struct example {
    message_syntax syntax;
    const char *text;
    const char *expected; /* reasoning|content|calls; NULL if all is content */
} example;

static const example examples[] = {
    {{CALLS_NONE, THINKING_NONE}, " <think>a</think> <tool_call>" CALL " ", NULL},
    {{CALLS_NONE, THINKING_POSSIBLE}, "\n<think>\na <b\n</think>\n\nc\n", "a <b|c\n|"},
    {{CALLS_NONE, THINKING_POSSIBLE}, " a <think>b</think>", NULL},
    {{CALLS_NONE, THINKING_POSSIBLE}, "<think>a</thi", "a</thi||"},
    {{CALLS_NONE, THINKING_BEGUN}, "\né<</think>b", "é<|b|"},
    {{CALLS_HERMES, THINKING_POSSIBLE},
     "<think><tool_call></think>Well.\n<tool_call>\n" CALL "\n</tool_call>\n<tool_call>" CALL
     "</tool_call>\n",
     "<tool_call>|Well.|" FOUND FOUND},
    {{CALLS_HERMES, THINKING_NONE},
     "a<<tool_call>{\"arguments\": " TRICKY ", \"name\": \"h\"}</tool_call> b",
     "|a< b|h(" TRICKY ")"},
    {{CALLS_HERMES, THINKING_NONE}, "<tool_call>{\"name\": \"f\"}", "||f({})"},
    {{CALLS_HERMES, THINKING_NONE}, "<tool_call>{\"name\": \"f\", \"arguments\": {\"a", NULL},
    {{CALLS_HERMES, THINKING_NONE}, "<tool_call>{\"name\": f}</tool_call>", NULL},
    {{CALLS_HERMES, THINKING_NONE}, "<tool_call>{\"name\": \"f\", \"arguments\": 1}", NULL},
    {{CALLS_HERMES, THINKING_NONE}, CALL " <tool_call> no ", NULL},
    {{CALLS_LLAMA, THINKING_NONE}, "<|python_tag|>" LLAMA_CALL "; " CALL, "||g({})" FOUND},
    {{CALLS_LLAMA, THINKING_NONE}, "\n" LLAMA_CALL, "||g({})"},
    {{CALLS_LLAMA, THINKING_NONE}, "{\"name\": \"Ash\"}", NULL},
    {{CALLS_LLAMA, THINKING_NONE}, "Write " LLAMA_CALL, NULL},
    {{CALLS_MISTRAL, THINKING_NONE}, "[a] [TOOL_CALLS] [" CALL ", " CALL "]", "|[a]|" FOUND FOUND},
    {{CALLS_MISTRAL, THINKING_NONE}, "[" CALL "]", NULL},
    {{CALLS_MISTRAL, THINKING_NONE},
     "So.[TOOL_CALLS]h[ARGS]" TRICKY "[TOOL_CALLS] é.2 [CALL_ID]a1b2c3d4e[ARGS] " CALL " b",
     "|So. b|h(" TRICKY ")é.2(" CALL ")"},
    {{CALLS_MISTRAL, THINKING_NONE},
     "[TOOL_CALLS]g[ARGS]{}[TOOL_CALLS][" CALL "]",
     "||g({})" FOUND},
    {{CALLS_MISTRAL, THINKING_NONE}, "[TOOL_CALLS][ARGS]{}", NULL},
    {{CALLS_MISTRAL, THINKING_NONE}, "[TOOL_CALLS]f[ARGS][1]", NULL},
    {{CALLS_MISTRAL, THINKING_NONE}, "[TOOL_CALLS]f[ARGS]{a}", NULL},
    {{CALLS_MISTRAL, THINKING_NONE}, "[TOOL_CALLS]f[CALL_ID]1", NULL},
    {{CALLS_MISTRAL, THINKING_NONE}, "f[ARGS]{}", NULL},
    {{CALLS_JSON, THINKING_NONE}, " [\n" CALL "," CALL "\n]", "||" FOUND FOUND},
    {{CALLS_JSON, THINKING_NONE}, "[" CALL ", {\"na", "|, {\"na|" FOUND},
};

static void add(text_buffer *to, text_span text)
{
    ASSERT_OK(buffer_append(to, text, &error));
}

static void collect(message_parser *parser, text_buffer parts[3])
{
    add(&parts[0], buffer_span(&parser->reasoning));
    add(&parts[1], buffer_span(&parser->content));
    for (size_t i = 0; i < parser->call_count; i++) {
        add(&parts[2], buffer_span(&parser->calls[i].name));
        add(&parts[2], span_of("("));
        add(&parts[2], buffer_span(&parser->calls[i].arguments));
        add(&parts[2], span_of(")"));
    }
    message_parser_clear(parser);
}

/* In one piece if `random` is NULL. The caller frees the result. */
static char *parse(message_syntax syntax, text_span text, random_stream *random)
{
    message_parser parser = message_parser_start(syntax);
    text_buffer parts[3] = {0}, joined = {0};
    for (size_t start = 0; start < text.length;) {
        const size_t wanted = random ? start + random_below(random, 9) : text.length;
        const size_t end = wanted < text.length ? wanted : text.length;
        ASSERT_OK(message_parser_push(&parser, span_slice(text, start, end), &error));
        collect(&parser, parts);
        start = end;
    }
    ASSERT_OK(message_parser_finish(&parser, &error));
    collect(&parser, parts);
    message_parser_free(&parser);
    for (size_t i = 0; i < 3; i++) {
        add(&joined, buffer_span(&parts[i]));
        add(&joined, (text_span){i < 2 ? "|" : "", 1});
        free(parts[i].bytes);
    }
    return joined.bytes;
}

static void assert_parsed(message_syntax syntax, text_span text, random_stream *random,
                          const char *expected)
{
    char *found = parse(syntax, text, random);
    assert_string_equal(found, expected);
    free(found);
}

static void test_examples_whole_and_cut(void **state)
{
    (void)state;
    random_stream random = {.seed = 1};
    for (const example *entry = examples; entry < examples + ARRAY_LENGTH(examples); entry++) {
        char unchanged[256];
        snprintf(unchanged, sizeof unchanged, "|%s|", entry->text);
        for (int round = 0; round < 50; round++)
            assert_parsed(entry->syntax, span_of(entry->text), round ? &random : NULL,
                          entry->expected ? entry->expected : unchanged);
    }
}

/* Splices the examples' pieces, so markers and calls come whole, broken and out of place. */
static void test_cuts_never_matter(void **state)
{
    (void)state;
    static const call_format formats[] = {CALLS_NONE, CALLS_HERMES, CALLS_LLAMA, CALLS_MISTRAL,
                                          CALLS_JSON};
    random_stream random = {.seed = 2};
    size_t with_calls = 0;
    for (size_t round = 0; round < 6000; round++) {
        const message_syntax syntax = {formats[round % ARRAY_LENGTH(formats)],
                                       (thinking_mode)(round % 3)};
        text_buffer text = {0};
        for (int i = 0; i < 3; i++) {
            text_span part = span_of(examples[random_below(&random, ARRAY_LENGTH(examples))].text);
            if (random_below(&random, 2))
                part.length = random_below(&random, (uint32_t)part.length);
            add(&text, part);
        }
        char *whole = parse(syntax, buffer_span(&text), NULL);
        assert_parsed(syntax, buffer_span(&text), &random, whole);
        const bool has_calls = whole[strlen(whole) - 1] == ')';
        with_calls += has_calls;
        if (!has_calls && syntax.thinking == THINKING_NONE) {
            assert_int_equal(strlen(whole), text.length + 2);
            assert_memory_equal(whole + 1, buffer_span(&text).bytes, text.length);
        }
        free(whole);
        free(text.bytes);
    }
    assert_true(with_calls > 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_examples_whole_and_cut),
        cmocka_unit_test(test_cuts_never_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
