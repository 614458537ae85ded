/* Replays the cases.json in each folder of recorded/, or of the folder named as the argument. */
#include "base/file.h"
#include "text/json_text.h"
#include "text/tokenizer.h"

#include "../base/testing.h"

#include <glob.h>

static bool same_ids(const token_list *tokens, const json_object *expected)
{
    bool same = tokens->count == json_length(expected);
    for (size_t i = 0; same && i < tokens->count; i++)
        same = tokens->ids[i] == json_object_get_uint64(json_object_array_get_idx(expected, i));
    return same;
}

static void check_encode(const tokenizer *subject, json_object *recorded, const char *key,
                         encode_flags flags)
{
    if (!json_member(recorded, "text") || !json_member(recorded, key))
        return;
    const text_span text = json_span(json_member(recorded, "text"));
    token_list tokens = {0};
    ASSERT_OK(tokenizer_encode(subject, text.bytes, text.length, flags, &tokens, &error));
    if (!same_ids(&tokens, json_member(recorded, key))) {
        for (size_t i = 0; i < tokens.count; i++)
            print_error("%u,", tokens.ids[i]);
        FAIL_TEST(" is not \"%s\" of %s", key, json_object_to_json_string(recorded));
    }
    token_list_free(&tokens);
}

/* Each piece must be whole characters, and together they must be the recorded text. */
static void check_decode(const tokenizer *subject, json_object *recorded, const char *key,
                         bool skip_special)
{
    if (!json_member(recorded, key))
        return;
    const json_object *ids = json_member(recorded, "framed");
    text_span rest = json_span(json_member(recorded, key));
    char *piece = malloc(text_stream_max_bytes(subject));
    text_stream stream = text_stream_start(subject, skip_special, NULL, 0);
    for (size_t i = 0; i <= json_length(ids); i++) {
        const size_t length =
            i == json_length(ids)
                ? text_stream_finish(&stream, piece)
                : text_stream_push(&stream,
                                   (uint32_t)json_object_get_int(json_object_array_get_idx(ids, i)),
                                   piece);
        if (!span_starts_with(rest, (text_span){piece, length}))
            FAIL_TEST("token %zu gave \"%.*s\", against \"%s\" of %s", i, (int)length, piece, key,
                      json_object_to_json_string(recorded));
        rest = span_slice(rest, length, rest.length);
        assert_int_not_equal(rest.bytes[0] & 0xC0, 0x80);
    }
    if (rest.length)
        FAIL_TEST("the end of \"%s\" is missing in %s", key, json_object_to_json_string(recorded));
    free(piece);
}

static void matches_its_library(void **state)
{
    const char *folder = *state;
    char path[PATH_MAX];
    tokenizer *subject;
    json_object *root;
    ASSERT_OK(tokenizer_open(folder, &subject, &error));
    ASSERT_OK(path_join(path, folder, "cases.json", &error));
    ASSERT_OK(json_load(path, &root, &error));

    const json_object *cases = json_member(root, "cases");
    assert_true(json_length(cases) > 0);
    for (size_t i = 0; i < json_length(cases); i++) {
        json_object *recorded = json_object_array_get_idx(cases, i);
        check_encode(subject, recorded, "framed", ENCODE_ADD_SPECIAL);
        check_encode(subject, recorded, "plain", ENCODE_PLAIN);
        check_encode(subject, recorded, "as_text", ENCODE_SPECIAL_AS_TEXT);
        check_decode(subject, recorded, "decoded", false);
        check_decode(subject, recorded, "visible", true);
    }
    json_object_put(root);
    tokenizer_close(subject);
}

int main(int argc, char **argv)
{
    const test_path wildcard =
        argc > 1 ? path_in(argv[1], "*") : source_path("tests/text/recorded/*");
    glob_t folders;
    if (glob(wildcard.text, 0, NULL, &folders) != 0) {
        fprintf(stderr, "nothing matches %s\n", wildcard.text);
        return 1;
    }
    int failures = 0;
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        char *folder = folders.gl_pathv[i];
        const struct CMUnitTest tests[] = {{.name = strrchr(folder, '/') + 1,
                                            .test_func = matches_its_library,
                                            .initial_state = folder}};
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    globfree(&folders);
    return failures;
}
