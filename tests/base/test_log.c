#include "base/error.h"
#include "base/log.h"

#include "testing.h"

static char last_line[16384];
static int line_count;

static void keep_line(void *context, tenon_log_level level, const char *line)
{
    (void)context, (void)level;
    snprintf(last_line, sizeof last_line, "%s", line);
    line_count++;
}

static int capture(void **state)
{
    (void)state;
    line_count = 0;
    log_set_level(TENON_LOG_NOTICE);
    log_set_sink(keep_line, NULL);
    return 0;
}

static void drops_what_is_below_the_level(void **state)
{
    (void)state;
    log_write(TENON_LOG_ERROR, "first");
    log_write(TENON_LOG_NOTICE, "kept %d", 2);
    log_write(TENON_LOG_INFO, "dropped");
    assert_int_equal(line_count, 2);
    assert_string_equal(last_line, "kept 2");
}

static void quoted_input_cannot_forge_a_line(void **state)
{
    (void)state;
    log_write(TENON_LOG_ERROR, "%s", "é\ntenon: \x1b[2J\x7f %s");
    assert_string_equal(last_line, "é\\x0atenon: \\x1b[2J\\x7f %s");

    char flood[10000] = "";
    memset(flood, '\n', sizeof flood - 1);
    log_write(TENON_LOG_ERROR, "%s", flood);
    assert_int_equal(line_count, 2);
    assert_true(last_line[0] && !strchr(last_line, '\n'));
}

static void an_error_gathers_context_from_the_inside_out(void **state)
{
    (void)state;
    tenon_error error;
    assert_int_equal(TENON_FAIL(&error, TENON_ERROR_IO, "100%% full"), TENON_ERROR_IO);
    error_prefix(&error, "layer %d", 3);
    error_prefix(&error, "%s", "model");
    assert_string_equal(error.message, "model: layer 3: 100% full");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(drops_what_is_below_the_level, capture),
        cmocka_unit_test_setup(quoted_input_cannot_forge_a_line, capture),
        cmocka_unit_test(an_error_gathers_context_from_the_inside_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
