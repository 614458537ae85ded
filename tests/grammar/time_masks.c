/* Times compiling and masking over the valid documents of recorded.json, each from a cold start.
 * Usage, in the source folder: build/tests/grammar/time_masks TOKENIZER-FOLDER */
#include "text/grammar/matcher.h"
#include "text/grammar/schema.h"
#include "text/json_text.h"

#include "../base/testing.h"

#include <sys/param.h>
#include <time.h>

typedef struct timing {
    double total, longest;
    size_t count;
} timing;

/* The thread's own time, which other load on the machine disturbs least. */
static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void stop_timing(timing *self, double started_at)
{
    const double taken = microseconds() - started_at;
    *self = (timing){self->total + taken, MAX(self->longest, taken), self->count + 1};
}

static void report(const char *name, timing measured)
{
    printf("%zu %s: %.0f us on average, %.0f us at most\n", measured.count, name,
           measured.total / (double)measured.count, measured.longest);
}

static void time_document(const token_index *index, text_span schema, text_span text,
                          timing *compiling, timing *masking)
{
    token_list tokens = {0};
    ASSERT_OK(
        tokenizer_encode(index->tokenizer, text.bytes, text.length, ENCODE_PLAIN, &tokens, &error));
    grammar compiled;
    matcher *follower;
    double started_at = microseconds();
    ASSERT_OK(schema_compile(schema, &compiled, &error));
    ASSERT_OK(
        matcher_create(&(matcher_args){.grammar = &compiled, .tokens = index}, &follower, &error));
    stop_timing(compiling, started_at);
    for (size_t i = 0; i < tokens.count; i++) {
        started_at = microseconds();
        matcher_mask(follower);
        matcher_accept(follower, tokens.ids[i]);
        stop_timing(masking, started_at);
    }
    matcher_destroy(follower);
    grammar_free(&compiled);
    token_list_free(&tokens);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "Usage: %s TOKENIZER-FOLDER\n", argv[0]);
        return 2;
    }
    tokenizer *encoder;
    json_object *recorded;
    tenon_error failure;
    if (tokenizer_open(argv[1], &encoder, &failure) != TENON_OK ||
        json_load(source_path("tests/grammar/recorded.json").text, &recorded, &failure) !=
            TENON_OK) {
        fprintf(stderr, "%s\n", failure.message);
        return 1;
    }
    token_index index;
    const double started_at = microseconds();
    ASSERT_OK(token_index_build(&index, encoder, tokenizer_size(encoder), &error));
    printf("%u tokens: indexed in %.0f us\n", tokenizer_size(encoder), microseconds() - started_at);

    timing compiling = {0}, masking = {0};
    const json_object *cases = json_member(recorded, "cases");
    for (size_t i = 0; i < json_length(cases); i++) {
        const json_object *each = json_object_array_get_idx(cases, i);
        for (size_t j = 0; j < json_length(json_member(each, "valid")); j++)
            time_document(&index, json_span(json_member(each, "schema")),
                          json_span(json_object_array_get_idx(json_member(each, "valid"), j)),
                          &compiling, &masking);
    }
    report("compilations", compiling);
    report("masks", masking);
    json_object_put(recorded);
    token_index_free(&index);
    tokenizer_close(encoder);
    return 0;
}
