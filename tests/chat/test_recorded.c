/* Holds chats to what transformers made of them: recorded.json, or the file that is named. */
#include "../base/testing.h"
#include "text/chat.h"
#include "text/json_text.h"

#include <unistd.h>

static const char *named_file;

typedef struct tally {
    size_t prompts, failures, differences;
} tally;

static const char *string_in(const json_object *object, const char *key)
{
    return json_object_get_string(json_member(object, key));
}

static bool has_ids(const token_list *tokens, const json_object *ids)
{
    if (json_length(ids) != tokens->count)
        return false;
    for (size_t i = 0; i < tokens->count; i++)
        if (json_object_get_int64(json_object_array_get_idx(ids, i)) != tokens->ids[i])
            return false;
    return true;
}

/* Empty if the chat comes out as expected. `template` is NULL if it did not compile. */
static tenon_error difference(const chat_template *template, const tokenizer *encoder,
                              const json_object *chat, const json_object *expected,
                              tenon_error failure)
{
    chat_request request;
    token_list tokens = {0};
    text_buffer prompt = {0};
    ASSERT_OK(chat_request_read(chat, &request, &error));
    const bool failed =
        !template || chat_encode(template, encoder, &request, &tokens, &prompt, &failure);

    const char *raised = string_in(expected, "error");
    const text_span wanted = json_span(json_member(expected, "text")), text = buffer_span(&prompt);
    size_t same = 0;
    while (same < text.length && same < wanted.length && text.bytes[same] == wanted.bytes[same])
        same++;
    tenon_error found = {""};
    if (failed && !(raised && strstr(failure.message, raised)))
        found = failure;
    else if (!failed && raised)
        tenon_error_format(&found, "it should have failed");
    else if (same < text.length || same < wanted.length)
        tenon_error_format(&found, "from byte %zu, \"%.*s\" should be \"%.200s\"", same,
                           (int)(text.length - same < 200 ? text.length - same : 200),
                           text.bytes + same, wanted.bytes + same);
    else if (json_member(expected, "ids") && !has_ids(&tokens, json_member(expected, "ids")))
        tenon_error_format(&found, "the text is right, but its token ids differ");
    token_list_free(&tokens);
    free(prompt.bytes);
    return found;
}

static void check_case(const char *scratch, const char *folder, const tokenizer *encoder,
                       const json_object *chats, const json_object *each, tally *counts)
{
    const char *source = string_in(each, "template");
    const test_path file = write_file(scratch, "case.jinja", source ? source : "");
    chat_template *template;
    tenon_error failure = {""};
    chat_template_open(folder, source ? file.text : NULL, &template, &failure);

    for (size_t i = 0; i < json_length(chats); i++) {
        const json_object *expected = json_object_array_get_idx(json_member(each, "outcomes"), i);
        const tenon_error found =
            difference(template, encoder, json_object_array_get_idx(chats, i), expected, failure);
        if (found.message[0]) {
            printf("%s, chat %zu: %s\n", string_in(each, "name"), i, found.message);
            counts->differences++;
        } else {
            ++*(json_member(expected, "error") ? &counts->failures : &counts->prompts);
        }
    }
    chat_template_close(template);
}

/* A suite's own tokenizer_config.json goes beside a link to its folder's tokenizer.json. */
static const char *folder_of(const json_object *suite, const char *scratch)
{
    if (!json_member(suite, "config"))
        return string_in(suite, "folder");
    char target[PATH_MAX];
    const test_path link = path_in(scratch, "tokenizer.json");
    assert_non_null(realpath(
        path_in(source_path(string_in(suite, "folder")).text, "tokenizer.json").text, target));
    unlink(link.text);
    assert_int_equal(symlink(target, link.text), 0);
    write_file(scratch, "tokenizer_config.json", string_in(suite, "config"));
    return scratch;
}

static void chats_equal_those_of_transformers(void **state)
{
    json_object *root;
    const test_path recorded = source_path("tests/chat/recorded.json");
    ASSERT_OK(json_load(named_file ? named_file : recorded.text, &root, &error));
    const json_object *suites = json_member(root, "suites");
    tally counts = {0};
    for (size_t i = 0; i < json_length(suites); i++) {
        const json_object *suite = json_object_array_get_idx(suites, i);
        const json_object *cases = json_member(suite, "cases");
        const char *folder = folder_of(suite, *state);
        tokenizer *encoder;
        ASSERT_OK(tokenizer_open(folder, &encoder, &error));
        for (size_t j = 0; j < json_length(cases); j++)
            check_case(*state, folder, encoder, json_member(suite, "chats"),
                       json_object_array_get_idx(cases, j), &counts);
        tokenizer_close(encoder);
    }
    json_object_put(root);
    printf("%zu equal prompts, %zu chats that both refuse, %zu differences\n", counts.prompts,
           counts.failures, counts.differences);
    assert_int_equal(counts.differences, 0);
    assert_true(counts.prompts > 0);
}

int main(int argc, char **argv)
{
    named_file = argc > 1 ? argv[1] : NULL;
    const struct CMUnitTest tests[] = {TEST_IN_FOLDER(chats_equal_those_of_transformers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
