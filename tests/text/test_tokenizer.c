/* What recorded cases cannot show: refusals, damaged files, streams, long texts and threads. */
#include "base/random.h"
#include "text/buffer.h"
#include "text/tokenizer.h"

#include "../base/testing.h"

#include <pthread.h>

#define MODEL "\"model\": {\"vocab\": {\"a\": 0, \"b\": 1, \"ab\": 2}, \"merges\": [\"a b\"]}"
#define DECODER "\"decoder\": {\"type\": \"ByteLevel\"}"
#define WITH(component) "{" MODEL "," DECODER "," component "}"
#define SPLIT(regex, behavior)                                                                     \
    WITH("\"pre_tokenizer\": {\"type\": \"Split\", \"pattern\": {\"Regex\": \"" regex              \
         "\"}, \"behavior\": \"" behavior "\"}")

static tokenizer *open_recorded(const char *name)
{
    tokenizer *opened;
    ASSERT_OK(tokenizer_open(path_in(source_path("tests/text/recorded").text, name).text, &opened,
                             &error));
    return opened;
}

static token_list encode(const tokenizer *subject, text_span text)
{
    token_list tokens = {0};
    ASSERT_OK(tokenizer_encode(subject, text.bytes, text.length, ENCODE_PLAIN, &tokens, &error));
    return tokens;
}

/* Decodes the tokens from `first` on, as the continuation of those before. */
static void assert_decodes(const tokenizer *subject, const token_list *tokens, size_t first,
                           text_span expected)
{
    char *piece = malloc(text_stream_max_bytes(subject));
    text_stream stream = text_stream_start(subject, true, tokens->ids, first);
    for (size_t i = first; i < tokens->count; i++) {
        const size_t length = text_stream_push(&stream, tokens->ids[i], piece);
        assert_true(span_starts_with(expected, (text_span){piece, length}));
        expected = span_slice(expected, length, expected.length);
    }
    assert_int_equal(expected.length, 0);
    assert_int_equal(text_stream_finish(&stream, piece), 0);
    free(piece);
}

static void refuses_by_name_what_it_cannot_do(void **state)
{
    static const char *const cases[][2] = {
        {"{\"model\": {\"type\": \"Unigram\"}}", "Unigram"},
        {"{\"model\": {\"type\": \"BPE\", \"dropout\": 0.1}}", "dropout"},
        {"{\"model\": {\"type\": \"BPE\", \"end_of_word_suffix\": \"</w>\"}}",
         "end_of_word_suffix"},
        {WITH("\"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [{\"type\": "
              "\"Lowercase\"}]}"),
         "normalizer: Lowercase"},
        {WITH("\"pre_tokenizer\": {\"type\": \"Whitespace\"}"), "pre_tokenizer: Whitespace"},
        {WITH("\"post_processor\": {\"type\": \"BertProcessing\"}"), "BertProcessing"},
        {SPLIT("a", "Contiguous"), "Contiguous"},
        {SPLIT("\\\\h", "Isolated"), "\\h"},
        {SPLIT("[a-z&&b]", "Isolated"), "&"},
        {"{" MODEL "}", "without a decoder"},
        {"{" MODEL ", \"decoder\": {\"type\": \"WordPiece\"}}", "decoder: WordPiece"},
        {"{" MODEL ", \"decoder\": {\"type\": \"Strip\", \"content\": \" \", \"start\": 1}}",
         "Strip"},
    };
    tokenizer *opened;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        write_file(*state, "tokenizer.json", cases[i][0]);
        ASSERT_FAILS(tokenizer_open(*state, &opened, &error), TENON_ERROR_UNSUPPORTED, cases[i][1]);
        assert_null(opened);
    }
}

static void names_the_fault_in_a_malformed_file(void **state)
{
    static const char *const cases[][2] = {
        {"", "tokenizer.json: the JSON is empty"},
        {"{\"model\": {\"vocab\": [], \"merges\": []}}", "\"vocab\""},
        {"{\"model\": {\"vocab\": {\"a\": -1}, \"merges\": []}}", "\"a\" needs an id"},
        {"{\"model\": {\"vocab\": {\"a\": 4294967296}, \"merges\": []}}", "\"a\" needs an id"},
        {"{\"model\": {\"vocab\": {\"a\": 0, \"b\": 0}, \"merges\": []}}", "have the id 0"},
        {"{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": [\"a a\"]}}", "the merge \"a a\""},
        {WITH("\"added_tokens\": [{\"id\": 3, \"content\": \"\"}]"), "\"content\""},
        {SPLIT("(", "Isolated"), "does not compile"},
        {WITH("\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": []}"),
         "\"single\""},
    };
    tokenizer *opened;
    assert_false(tokenizer_exists(*state));
    ASSERT_FAILS(tokenizer_open(*state, &opened, &error), TENON_ERROR_IO, "has no tokenizer.json");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        write_file(*state, "tokenizer.json", cases[i][0]);
        ASSERT_FAILS(tokenizer_open(*state, &opened, &error), TENON_ERROR_INVALID, cases[i][1]);
    }
    assert_true(tokenizer_exists(*state));
}

/* Changes one byte at a time. Whatever still opens must still encode. */
static void damage(const char *folder, const char *recorded, const char *name)
{
    mapped_file original;
    ASSERT_OK(file_map(path_in(source_path(recorded).text, name).text, &original, &error));
    random_stream random = {.seed = 1};
    const test_path path = path_in(folder, name);
    size_t refused = 0;
    for (int round = 0; round < 150; round++) {
        FILE *file = fopen(path.text, "w");
        assert_int_equal(fwrite(original.bytes, 1, original.size, file), original.size);
        fseek(file, random_below(&random, round % 2 ? 1200 : (uint32_t)original.size), SEEK_SET);
        fputc((int)random_below(&random, 256), file);
        fclose(file);

        tokenizer *opened;
        tenon_error cause = {""};
        if (tokenizer_open(folder, &opened, &cause) != TENON_OK) {
            assert_non_null(strstr(cause.message, name));
            refused++;
            continue;
        }
        token_list tokens = encode(opened, span_of("The joiner's <s> 木\t🙂"));
        assert_true(tokens.count > 0);
        token_list_free(&tokens);
        tokenizer_close(opened);
    }
    assert_true(refused > 0);
    remove(path.text);
    file_unmap(&original);
}

static void survives_damaged_files(void **state)
{
    damage(*state, "tests/text/recorded/llama2", "tokenizer.json");
    damage(*state, "tests/text/recorded/tokenizer_model", "tokenizer.model");
}

static void refuses_text_that_is_not_utf8_and_keeps_the_list(void **state)
{
    (void)state;
    static const char *const texts[] = {"ab\xFF", "ab\xC0\x80", "ab\xED\xA0\x80", "ab\xE2\x82",
                                        "ab\xF4\x90\x80\x80"};
    tokenizer *subject = open_recorded("llama3");
    token_list tokens = encode(subject, span_of("x"));
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        ASSERT_FAILS(tokenizer_encode(subject, texts[i], strlen(texts[i]), ENCODE_ADD_SPECIAL,
                                      &tokens, &error),
                     TENON_ERROR_INVALID, "not UTF-8 at byte 2");
    assert_int_equal(tokens.count, 1);
    token_list_free(&tokens);
    tokenizer_close(subject);
}

static void describes_single_tokens(void **state)
{
    (void)state;
    tokenizer *subject = open_recorded("tokenizer_model");
    assert_int_equal(tokenizer_size(subject), 600);
    assert_int_equal(tokenizer_bos(subject), 1);
    assert_int_equal(tokenizer_eos(subject), 2);
    assert_true(tokenizer_is_special(subject, 2));
    assert_false(tokenizer_is_special(subject, 3));
    assert_int_equal(tokenizer_find(subject, "no such token"), TOKEN_NONE);

    size_t length;
    assert_memory_equal(tokenizer_token_bytes(subject, tokenizer_find(subject, "<0xE2>"), &length),
                        "\xE2", 1);
    assert_int_equal(length, 1);
    assert_memory_equal(tokenizer_token_bytes(subject, tokenizer_find(subject, "▁the"), &length),
                        " the", 4);
    assert_int_equal(length, 4);
    tokenizer_token_bytes(subject, TOKEN_NONE, &length);
    assert_int_equal(length, 0);
    tokenizer_close(subject);
}

static void a_stream_continues_its_prompt(void **state)
{
    (void)state;
    tokenizer *subject = open_recorded("tokenizer_model");
    token_list words = encode(subject, span_of("the the"));
    assert_decodes(subject, &words, 0, span_of("the the"));
    assert_decodes(subject, &words, 1, span_of(" the"));
    token_list bytes = encode(subject, span_of("🙂"));
    assert_decodes(subject, &bytes, bytes.count - 1, span_of("🙂"));
    token_list_free(&words);
    token_list_free(&bytes);
    tokenizer_close(subject);
}

/* Any quadratic step would turn these from moments into minutes. */
static void long_runs_come_back_whole(void **state)
{
    (void)state;
    static const char *const names[] = {"gpt2", "qwen", "mistral"};
    static const char *const units[] = {" ", "a", "a b", "\n ", "7", "<|im_", "木"};
    for (size_t name = 0; name < ARRAY_LENGTH(names); name++) {
        tokenizer *subject = open_recorded(names[name]);
        for (size_t unit = 0; unit < ARRAY_LENGTH(units); unit++) {
            text_buffer text = {0};
            while (text.length < 200000)
                ASSERT_OK(buffer_append(&text, span_of(text.length ? units[unit] : "x"), &error));
            token_list tokens = encode(subject, buffer_span(&text));
            assert_decodes(subject, &tokens, 0, buffer_span(&text));
            token_list_free(&tokens);
            free(text.bytes);
        }
        tokenizer_close(subject);
    }
}

static void a_long_run_of_marks_is_put_in_order(void **state)
{
    (void)state;
    enum {
        PAIRS = 100000
    };
    text_buffer mixed = {0}, ordered = {0};
    for (int i = 0; i < 2 * PAIRS; i++) {
        ASSERT_OK(buffer_append(&mixed, span_of(i % 2 ? "\u0323" : "\u0301"), &error));
        ASSERT_OK(buffer_append(&ordered, span_of(i < PAIRS ? "\u0323" : "\u0301"), &error));
    }
    tokenizer *subject = open_recorded("qwen");
    token_list tokens = encode(subject, buffer_span(&mixed));
    assert_decodes(subject, &tokens, 0, buffer_span(&ordered));
    token_list_free(&tokens);
    tokenizer_close(subject);
    free(mixed.bytes);
    free(ordered.bytes);
}

typedef struct worker {
    pthread_t thread;
    const tokenizer *subject;
    const char *text;
    token_list alone;
    int mismatches;
} worker;

static void *encode_repeatedly(void *argument)
{
    worker *self = argument;
    for (int round = 0; round < 2000; round++) {
        token_list tokens = {0};
        tenon_error error;
        self->mismatches +=
            tokenizer_encode(self->subject, self->text, strlen(self->text), ENCODE_PLAIN, &tokens,
                             &error) != TENON_OK ||
            tokens.count != self->alone.count ||
            memcmp(tokens.ids, self->alone.ids, tokens.count * sizeof *tokens.ids) != 0;
        token_list_free(&tokens);
    }
    return NULL;
}

static void threads_share_one_tokenizer(void **state)
{
    (void)state;
    tokenizer *subject = open_recorded("qwen");
    worker workers[] = {{.text = "The joiner cuts the tenon."},
                        {.text = "木匠<think>e\u0301 123"},
                        {.text = "  Столяр\n\nвырезал<|im_end|>"}};
    for (worker *each = workers; each < workers + ARRAY_LENGTH(workers); each++) {
        each->subject = subject;
        each->alone = encode(subject, span_of(each->text));
        assert_int_equal(pthread_create(&each->thread, NULL, encode_repeatedly, each), 0);
    }
    for (worker *each = workers; each < workers + ARRAY_LENGTH(workers); each++) {
        pthread_join(each->thread, NULL);
        assert_int_equal(each->mismatches, 0);
        token_list_free(&each->alone);
    }
    tokenizer_close(subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(refuses_by_name_what_it_cannot_do),
        TEST_IN_FOLDER(names_the_fault_in_a_malformed_file),
        TEST_IN_FOLDER(survives_damaged_files),
        cmocka_unit_test(refuses_text_that_is_not_utf8_and_keeps_the_list),
        cmocka_unit_test(describes_single_tokens),
        cmocka_unit_test(a_stream_continues_its_prompt),
        cmocka_unit_test(long_runs_come_back_whole),
        cmocka_unit_test(a_long_run_of_marks_is_put_in_order),
        cmocka_unit_test(threads_share_one_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
