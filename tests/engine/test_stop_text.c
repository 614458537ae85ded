#include "engine/stop_text.h"

#include "base/random.h"

#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

#include <cmocka.h>

enum {
    TRIALS = 20000,
    TEXT_LENGTH = 24,
    STOP_COUNT = 3,
    LONGEST_STOP = 6,
    LONGEST_PIECE = 5
};

/* Three letters, one of them NUL, make overlaps and near misses common. */
static void fill_randomly(char *bytes, size_t length, random_stream *draws)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = "ab"[random_below(draws, 3)];
}

/* Reads the whole text byte by byte. Returns what should be passed on. */
static size_t expected_length(const char *text, const tenon_request *request, bool *stops)
{
    for (size_t end = 1; end <= TEXT_LENGTH; end++) {
        size_t longest = 0;
        for (size_t i = 0; i < STOP_COUNT; i++) {
            const tenon_text stop = request->stop_strings[i];
            if (stop.length <= end && !memcmp(text + end - stop.length, stop.bytes, stop.length))
                longest = MAX(longest, stop.length);
        }
        *stops = longest > 0;
        if (*stops)
            return request->include_stop ? end : end - longest;
    }
    return TEXT_LENGTH;
}

static bool begins_a_stop(const char *held, size_t length, const tenon_request *request)
{
    for (size_t i = 0; i < STOP_COUNT; i++)
        if (length < request->stop_strings[i].length &&
            !memcmp(held, request->stop_strings[i].bytes, length))
            return true;
    return false;
}

static bool check_stream(const char *text, const tenon_request *request, random_stream *draws)
{
    stop_text stream;
    tenon_error error;
    assert_int_equal(stop_text_init(&stream, request, LONGEST_PIECE, &error), TENON_OK);

    size_t fed = 0;
    size_t passed = 0;
    bool stops = false;
    while (fed < TEXT_LENGTH && !stops) {
        const size_t wanted = random_below(draws, LONGEST_PIECE + 1);
        const size_t length = MIN(wanted, TEXT_LENGTH - fed);
        memcpy(stop_text_next_piece(&stream), text + fed, length);
        fed += length;

        tenon_text certain;
        stops = stop_text_accept(&stream, length, true, &certain);
        assert_memory_equal(certain.bytes, text + passed, certain.length);
        passed += certain.length;
        assert_true(stops || begins_a_stop(text + passed, fed - passed, request));
    }
    stop_text_next_piece(&stream);
    const tenon_text rest = stop_text_finish(&stream, 0);
    assert_memory_equal(rest.bytes, text + passed, rest.length);

    bool should_stop = false;
    assert_int_equal(passed + rest.length, expected_length(text, request, &should_stop));
    assert_int_equal(stops, should_stop);
    stop_text_destroy(&stream);
    return stops;
}

static void the_cut_is_the_same_however_the_text_arrives(void **state)
{
    (void)state;
    random_stream draws = {.seed = 1};
    uint32_t stopped = 0;
    for (uint32_t trial = 0; trial < TRIALS; trial++) {
        char text[TEXT_LENGTH];
        char spellings[STOP_COUNT][LONGEST_STOP];
        tenon_text stops[STOP_COUNT];
        fill_randomly(text, sizeof text, &draws);
        for (size_t i = 0; i < STOP_COUNT; i++) {
            stops[i] = (tenon_text){spellings[i], 1 + random_below(&draws, LONGEST_STOP)};
            fill_randomly(spellings[i], stops[i].length, &draws);
        }
        const tenon_request request = {
            .stop_strings = stops, .stop_string_count = STOP_COUNT, .include_stop = trial % 2};
        stopped += check_stream(text, &request, &draws);
    }
    assert_in_range(stopped, TRIALS / 10, TRIALS - TRIALS / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cut_is_the_same_however_the_text_arrives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
