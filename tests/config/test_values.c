#include "base/random.h"
#include "config/settings.h"
#include "config/spelling.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static int create(void **state)
{
    tenon_error error;
    return settings_create((tenon_settings **)state, &error) != TENON_OK;
}

static int destroy(void **state)
{
    settings_destroy(*state);
    return 0;
}

static tenon_status set(tenon_settings *settings, const char *name, const char *value)
{
    tenon_error error;
    return settings_set(settings, name, value, "test", &error);
}

static void quantities_take_units(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {
        {"123", 123},        {"8k", 8000},        {"8K", 8192},          {"25.6k", 25600},
        {"4g", 4000000000},  {"4GB", 4000000000}, {"4G", 4294967296},    {"4 GiB", 4294967296},
        {"4Gi", 4294967296}, {"1.5MiB", 1572864}, {"2T", 2199023255552}, {"auto", 0},
        {"-1", 0},
    };
    tenon_settings *settings = *state;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        assert_int_equal(set(settings, "kv_cache_memory_bytes", sizes[i].text), TENON_OK);
        assert_int_equal(settings->kv_cache_memory_bytes, sizes[i].bytes);
    }
}

static void a_refused_value_changes_nothing(void **state)
{
    static const char *const refused[][2] = {
        {"max_num_seqs", "8.000"},
        {"max_num_seqs", "8,000"},
        {"max_num_seqs", "8 000"},
        {"max_num_seqs", "0x10"},
        {"max_num_seqs", "-2"},
        {"max_num_seqs", "8kB"},
        {"max_num_seqs", "65537"},
        {"num_gpu_blocks_override", "4294967296"},
        {"kv_cache_memory_bytes", "18446744073709551617"},
        {"kv_cache_memory_bytes", "99999999T"},
        {"kv_cache_memory_bytes", "4 gigs"},
        {"seed", "9223372036854775808"},
        {"seed", "-1"},
        {"seed", "1\n"},
        {"gpu_memory_utilization", "0,9"},
        {"gpu_memory_utilization", "90%"},
        {"gpu_memory_utilization", "nan"},
        {"gpu_memory_utilization", "0"},
        {"swap_space", "1e999"},
        {"enforce_eager", "2"},
        {"enforce_eager", ""},
        {"dtype", "fp8"},
    };
    tenon_settings *settings = *state;
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++) {
        const setting_row *row = table_find(settings_table(), refused[i][0]);
        char buffer[ROW_TEXT_SIZE];
        assert_int_equal(set(settings, row->name, refused[i][1]), TENON_ERROR_SETTING);
        assert_string_equal(row_format(row, settings, buffer), row->default_value);
        assert_null(settings_origin(settings, row->name));
    }
}

static void large_integers_stay_exact(void **state)
{
    tenon_settings *settings = *state;
    random_stream stream = {.seed = 1};
    for (int i = 0; i < 100; i++) {
        const int64_t value = (int64_t)(random_next(&stream) >> 1);
        char text[32];
        snprintf(text, sizeof text, "%" PRId64, value);
        assert_int_equal(set(settings, "seed", text), TENON_OK);
        assert_int_equal(settings->seed, value);
    }
}

/* A row whose type does not match its field would write over a neighbour. */
static void rows_have_their_own_fields(void **state)
{
    tenon_settings *settings = *state;
    const setting_table table = settings_table();
    for (size_t changed = 0; changed < table.count; changed++) {
        const setting_row *row = &table.rows[changed];
        tenon_settings copy = *settings;
        tenon_error error;
        const char *value = row->choices ? row->choices[1].name : row->pattern ? "a" : "1";
        assert_int_equal(row_parse(row, value, &copy, &error), TENON_OK);

        for (size_t i = 0; i < table.count; i++) {
            char before[ROW_TEXT_SIZE];
            char after[ROW_TEXT_SIZE];
            const char *expected = row_format(&table.rows[i], settings, before);
            const char *actual = row_format(&table.rows[i], &copy, after);
            if (i != changed)
                assert_string_equal(actual ? actual : "unset", expected ? expected : "unset");
        }
    }
}

static void one_slip_in_any_name_finds_it_again(void **state)
{
    (void)state;
    const setting_table table = settings_table();
    for (size_t i = 0; i < table.count; i++) {
        const char *name = table.rows[i].name;
        for (size_t dropped = 0; name[dropped]; dropped++) {
            char typed[64];
            snprintf(typed, sizeof typed, "%.*s%s", (int)dropped, name, name + dropped + 1);
            spelling search = {.typed = typed};
            for (size_t j = 0; j < table.count; j++)
                spelling_offer(&search, table.rows[j].name);
            assert_ptr_equal(search.nearest, name);
        }
    }
    spelling unrelated = {.typed = "port"};
    spelling_offer(&unrelated, "model");
    assert_null(unrelated.nearest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(quantities_take_units, create, destroy),
        cmocka_unit_test_setup_teardown(a_refused_value_changes_nothing, create, destroy),
        cmocka_unit_test_setup_teardown(large_integers_stay_exact, create, destroy),
        cmocka_unit_test_setup_teardown(rows_have_their_own_fields, create, destroy),
        cmocka_unit_test(one_slip_in_any_name_finds_it_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
