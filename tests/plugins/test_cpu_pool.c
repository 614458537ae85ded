#include "base/random.h"
#include "base/testing.h"
#include "cpu/pool.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    THREADS = 7,
    MAX_TASKS = 40,
    LONGER_THAN_A_SPIN_US = 2000,
};

typedef struct record {
    uint32_t runs[MAX_TASKS];
    atomic_bool busy[THREADS], clashed;
    atomic_uint arrived;
} record;

typedef struct test_job {
    record *seen;
    bool is_slow;
} test_job;

static void count_run(const void *argument, uint32_t task, uint32_t thread)
{
    const test_job *job = argument;
    if (atomic_exchange(&job->seen->busy[thread], true))
        job->seen->clashed = true;
    if (job->is_slow && thread > 0)
        usleep(LONGER_THAN_A_SPIN_US);
    job->seen->runs[task]++;
    job->seen->busy[thread] = false;
}

static void each_task_runs_once_whoever_sleeps(void **state)
{
    (void)state;
    thread_pool *pool;
    ASSERT_OK(pool_create(THREADS, &pool, &error));
    random_stream stream = {.seed = 1};
    for (int round = 0; round < 5000; round++) {
        if (random_below(&stream, 200) == 0)
            usleep(LONGER_THAN_A_SPIN_US);
        record seen = {0};
        const uint32_t count = random_below(&stream, MAX_TASKS + 1);
        pool_run(pool, count_run, &(test_job){&seen, random_below(&stream, 100) == 0}, count);
        for (uint32_t task = 0; task < MAX_TASKS; task++)
            assert_int_equal(seen.runs[task], task < count);
        assert_false(seen.clashed);
    }
    pool_destroy(pool);
}

static void wait_for_the_others(const void *argument, uint32_t task, uint32_t thread)
{
    (void)task;
    record *seen = ((const test_job *)argument)->seen;
    seen->arrived++;
    for (int tries = 0; tries < 10000 && seen->arrived < THREADS; tries++)
        usleep(1000);
    seen->runs[thread]++;
}

static void sleeping_workers_all_wake_for_a_job(void **state)
{
    (void)state;
    thread_pool *pool;
    ASSERT_OK(pool_create(THREADS, &pool, &error));
    usleep(10 * LONGER_THAN_A_SPIN_US);
    record seen = {0};
    pool_run(pool, wait_for_the_others, &(test_job){&seen, false}, THREADS);
    for (uint32_t thread = 0; thread < THREADS; thread++)
        assert_int_equal(seen.runs[thread], 1);
    pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_whoever_sleeps),
        cmocka_unit_test(sleeping_workers_all_wake_for_a_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
