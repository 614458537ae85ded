/* Sizes for devices that the tests' machine need not have. */
#include "engine/capacity.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define GIB (UINT64_C(1) << 30)

enum {
    BLOCKS_IN_GIB = 512,
    BLOCK_SIZE = 16
};

static tenon_error error;

static int create_settings(void **state)
{
    return settings_create((tenon_settings **)state, &error) != TENON_OK;
}

static int destroy_settings(void **state)
{
    settings_destroy(*state);
    return 0;
}

static void set(tenon_settings *settings, const char *name, const char *value)
{
    assert_int_equal(settings_set(settings, name, value, "the test", &error), TENON_OK);
}

/* 80 GiB, of which the model has 16. */
static memory_state loaded(bool is_host, uint64_t foreign_gib)
{
    return (memory_state){
        .is_host = is_host,
        .total_bytes = 80 * GIB,
        .free_bytes = (64 - foreign_gib) * GIB,
        .own_bytes = 16 * GIB,
        .block_bytes = GIB / BLOCKS_IN_GIB,
        .block_size = BLOCK_SIZE,
    };
}

static uint32_t blocks_in(const tenon_settings *settings, memory_state memory, uint32_t length)
{
    cache_size size;
    assert_int_equal(capacity_cache_size(settings, &memory, length, &size, &error), TENON_OK);
    assert_int_equal(size.max_length, length);
    return size.block_count;
}

static void an_accelerator_gives_its_share_but_never_its_last_gibibyte(void **state)
{
    assert_int_equal(blocks_in(*state, loaded(false, 0), 4096), (72 - 16) * BLOCKS_IN_GIB);
    assert_int_equal(blocks_in(*state, loaded(false, 40), 4096), (24 - 1) * BLOCKS_IN_GIB);
    set(*state, "gpu_memory_utilization", "1");
    assert_int_equal(blocks_in(*state, loaded(false, 0), 4096), (64 - 1) * BLOCKS_IN_GIB);

    /* A second engine on the same device gets as much as the first. */
    set(*state, "gpu_memory_utilization", "0.25");
    assert_int_equal(blocks_in(*state, loaded(false, 0), 4096), (20 - 16) * BLOCKS_IN_GIB);
    assert_int_equal(blocks_in(*state, loaded(false, 20), 4096), (20 - 16) * BLOCKS_IN_GIB);

    set(*state, "gpu_memory_utilization", "0.1");
    const memory_state memory = loaded(false, 0);
    cache_size size;
    assert_int_equal(capacity_cache_size(*state, &memory, 4096, &size, &error),
                     TENON_ERROR_NO_MEMORY);
    assert_non_null(strstr(error.message, "gpu_memory_utilization is 0.1"));
}

static void a_host_gives_little_unless_it_is_asked(void **state)
{
    assert_int_equal(blocks_in(*state, loaded(true, 0), 4096), 4 * BLOCKS_IN_GIB);
    assert_int_equal(blocks_in(*state, loaded(true, 0), 131072), 131072 / BLOCK_SIZE);
    set(*state, "gpu_memory_utilization", "0.5");
    assert_int_equal(blocks_in(*state, loaded(true, 0), 4096), (40 - 16) * BLOCKS_IN_GIB);
}

static void check_limits(const tenon_settings *settings, uint64_t device_gib, uint32_t sequences,
                         uint32_t rows)
{
    const tenon_device_info device = {.memory_bytes = device_gib * GIB};
    tenon_shape shape = {0};
    assert_int_equal(capacity_step_limits(settings, &device, 32768, &shape, &error), TENON_OK);
    assert_int_equal(shape.max_sequences, sequences);
    assert_int_equal(shape.max_rows, rows);
    assert_in_range(shape.max_outputs, sequences, rows);
}

static void unset_limits_follow_the_device_and_the_set_ones(void **state)
{
    check_limits(*state, 79, 1024, 8192);
    check_limits(*state, 24, 256, 2048);
    set(*state, "max_num_batched_tokens", "100");
    check_limits(*state, 79, 100, 100);
    set(*state, "max_num_batched_tokens", "auto");
    set(*state, "max_num_seqs", "4096");
    check_limits(*state, 24, 4096, 4096);
    set(*state, "enable_chunked_prefill", "false");
    check_limits(*state, 24, 4096, 32768);
}

#define WITH_SETTINGS(test) cmocka_unit_test_setup_teardown(test, create_settings, destroy_settings)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SETTINGS(an_accelerator_gives_its_share_but_never_its_last_gibibyte),
        WITH_SETTINGS(a_host_gives_little_unless_it_is_asked),
        WITH_SETTINGS(unset_limits_follow_the_device_and_the_set_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
