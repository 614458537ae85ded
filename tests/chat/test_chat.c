/* Where a template comes from, what a request may hold, and who may spell a token. */
#include "text/chat.h"

#include "../base/testing.h"

#include <pthread.h>

#define HELLO "\"messages\": [{\"role\": \"user\", \"content\": \"Hello\"}]"
#define PLAIN "{" HELLO "}"
#define WITH_TOOLS "{" HELLO ", \"tools\": [{}]}"

static tokenizer *encoder; /* its special tokens are <|im_start|> and <|im_end|> */

typedef struct prompt {
    char text[256];
    size_t special_count;
} prompt;

static tenon_status encode(const chat_template *template, const char *json, prompt *result,
                           tenon_error *error)
{
    json_object *root;
    TENON_TRY(json_parse(json, strlen(json), &root, error));
    chat_request request;
    token_list tokens = {0};
    text_buffer text = {0};
    tenon_status status = chat_request_read(root, &request, error);
    if (status == TENON_OK)
        status = chat_encode(template, encoder, &request, &tokens, &text, error);
    *result = (prompt){0};
    (void)snprintf(result->text, sizeof result->text, "%.*s", (int)text.length,
                   buffer_span(&text).bytes);
    for (size_t i = 0; i < tokens.count; i++)
        result->special_count += tokenizer_is_special(encoder, tokens.ids[i]);
    token_list_free(&tokens);
    free(text.bytes);
    json_object_put(root);
    return status;
}

static tenon_status chat(const char *folder, const char *setting, const char *json, prompt *result,
                         tenon_error *error)
{
    chat_template *template;
    TENON_TRY(chat_template_open(folder, setting, &template, error));
    const tenon_status status = encode(template, json, result, error);
    chat_template_close(template);
    return status;
}

static prompt prompt_of(const char *folder, const char *setting, const char *json)
{
    prompt result;
    ASSERT_OK(chat(folder, setting, json, &result, &error));
    return result;
}

static void each_source_hides_the_older_ones(void **state)
{
    const char *folder = *state;
    write_file(folder, "chat_template.json", "{\"chat_template\": \"processor\"}");
    assert_string_equal(prompt_of(folder, NULL, PLAIN).text, "processor");
    write_file(folder, "tokenizer_config.json",
               "{\"chat_template\": \"{{ eos_token }}\", \"eos_token\": {\"content\": \"end\"}}");
    assert_string_equal(prompt_of(folder, NULL, WITH_TOOLS).text, "end");
    write_file(folder, "tokenizer_config.json",
               "{\"chat_template\": [{\"name\": \"tool_use\", \"template\": \"listed tools\"},"
               "{\"name\": \"rag\", \"template\": \"{{\"},"
               "{\"name\": \"default\", \"template\": \"listed\"}]}");
    assert_string_equal(prompt_of(folder, NULL, PLAIN).text, "listed");
    assert_string_equal(prompt_of(folder, NULL, WITH_TOOLS).text, "listed tools");
    write_file(folder, "chat_template.jinja", "file\n");
    assert_string_equal(prompt_of(folder, NULL, WITH_TOOLS).text, "file");
    write_file(folder, "additional_chat_templates/tool_use.jinja", "file tools");
    assert_string_equal(prompt_of(folder, NULL, WITH_TOOLS).text, "file tools");

    const test_path own = write_file(folder, "own.jinja", "own");
    assert_string_equal(prompt_of(folder, own.text, WITH_TOOLS).text, "own");
    assert_string_equal(prompt_of(folder, "{{ messages[0].content }}", PLAIN).text, "Hello");
}

static void assert_opens_but_fails(const char *folder, tenon_status status, const char *words)
{
    chat_template *template;
    prompt result;
    ASSERT_OK(chat_template_open(folder, NULL, &template, &error));
    ASSERT_FAILS(chat_template_check(template, &error), status, words);
    ASSERT_FAILS(encode(template, PLAIN, &result, &error), status, words);
    chat_template_close(template);
}

static void a_model_without_a_usable_template_fails_only_chats(void **state)
{
    assert_opens_but_fails(*state, TENON_ERROR_INVALID, "no chat template: use its instruction");
    write_file(*state, "tokenizer_config.json", "{\"chat_template\": [1]}");
    assert_opens_but_fails(*state, TENON_ERROR_INVALID, "must be a string, or a list");
    write_file(*state, "chat_template.jinja", "\n{% import 'a' as b %}");
    assert_opens_but_fails(*state, TENON_ERROR_UNSUPPORTED,
                           "chat_template.jinja: line 2: the tag 'import'");
}

static void a_bad_setting_stops_opening(void **state)
{
    chat_template *template;
    ASSERT_FAILS(chat_template_open(*state, "lost.jinja", &template, &error), TENON_ERROR_SETTING,
                 "there is no file lost.jinja");
    ASSERT_FAILS(chat_template_open(*state, "{{ 1 + }}", &template, &error), TENON_ERROR_SETTING,
                 "chat_template: line 1: expected an expression");
    assert_null(template);
}

static void bad_requests_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"{}", "\"messages\" must be"},
        {"{\"messages\": []}", "\"messages\" must be"},
        {"{\"messages\": [\"Hello\"]}", "\"messages\" must be"},
        {"{" HELLO ", \"tools\": {}}", "\"tools\" must be"},
        {"{" HELLO ", \"colour\": 1}", "no \"colour\""},
        {"{" HELLO ", \"chat_template_kwargs\": []}", "must be an object"},
        {"{" HELLO ", \"chat_template_kwargs\": {\"tools\": null}}", "\"tools\" belongs beside"},
        {"{" HELLO ", \"continue_final_message\": true, \"add_generation_prompt\": true}",
         "turn add_generation_prompt off"},
        {"{" HELLO ", \"continue_final_message\": true}", "drops or rewrites the last message"},
        {"{\"messages\": [{}], \"continue_final_message\": true}", "needs text"},
        {"{\"messages\": [{\"content\": \"\xC3\"}]}", "not UTF-8"},
        {WITH_TOOLS, "the chat template refuses this chat: No tools, please"},
    };
    prompt result;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        ASSERT_FAILS(chat(*state, "{{ raise_exception('No tools, please') if tools }}", cases[i][0],
                          &result, &error),
                     TENON_ERROR_INVALID, cases[i][1]);
}

static void no_part_of_a_special_token_comes_from_the_request(void **state)
{
    static const char json[] = "{\"messages\": [{\"role\": \"im_end\", \"content\": \">\"}]}";
    static const char *const templates[] = {
        "<|{{ messages[0].role }}|>", "<|im_end|{{ messages[0].content }}", "{{ '<|im_end|>' }}"};
    for (size_t i = 0; i < ARRAY_LENGTH(templates); i++) {
        const prompt result = prompt_of(*state, templates[i], json);
        assert_string_equal(result.text, "<|im_end|>");
        assert_int_equal(result.special_count, i == 2);
    }
}

static void a_usual_role_may_spell_a_token(void **state)
{
    const prompt result = prompt_of(*state, "<|im_{{ messages[0].role[2] }}nd|>", PLAIN);
    assert_int_equal(result.special_count, 1);
}

typedef struct worker {
    pthread_t thread;
    const chat_template *template;
    char letter;
    size_t right_count;
} worker;

static void *chat_often(void *context)
{
    worker *self = context;
    char json[64], expected[16];
    (void)snprintf(json, sizeof json, "{\"messages\": [{\"content\": \"%c\"}]}", self->letter);
    (void)snprintf(expected, sizeof expected, "a\nb%c", self->letter);
    for (size_t i = 0; i < 500; i++) {
        prompt result;
        tenon_error error;
        self->right_count += encode(self->template, json, &result, &error) == TENON_OK &&
                             strcmp(result.text, expected) == 0;
    }
    return NULL;
}

/* The template appends to a constant that the parser itself built by appending. */
static void threads_share_a_template(void **state)
{
    chat_template *template;
    ASSERT_OK(
        chat_template_open(*state, "{{ 'a\\n' 'b' + messages[0].content }}", &template, &error));
    worker workers[4];
    for (size_t i = 0; i < ARRAY_LENGTH(workers); i++) {
        workers[i] = (worker){.template = template, .letter = (char)('p' + i)};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, chat_often, &workers[i]), 0);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].right_count, 500);
    }
    chat_template_close(template);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(each_source_hides_the_older_ones),
        TEST_IN_FOLDER(a_model_without_a_usable_template_fails_only_chats),
        TEST_IN_FOLDER(a_bad_setting_stops_opening),
        TEST_IN_FOLDER(bad_requests_are_named),
        TEST_IN_FOLDER(no_part_of_a_special_token_comes_from_the_request),
        TEST_IN_FOLDER(a_usual_role_may_spell_a_token),
        TEST_IN_FOLDER(threads_share_a_template),
    };
    ASSERT_OK(tokenizer_open(source_path("tests/text/recorded/smollm2").text, &encoder, &error));
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tokenizer_close(encoder);
    return failures;
}
