/* Cores and memory, as read from made-up /proc and /sys trees. */
#include "base/testing.h"
#include "cpu/machine.h"

#include <sched.h>

#define MIB (UINT64_C(1) << 20)

static void assert_memory(const char *root, uint64_t total, uint64_t available)
{
    write_file(root, "proc/meminfo",
               "MemTotal:  1048576 kB\nMemFree:  1024 kB\nMemAvailable:  524288 kB\n");
    uint64_t total_bytes, free_bytes;
    machine_memory(root, &total_bytes, &free_bytes);
    assert_int_equal(total_bytes, total);
    assert_int_equal(free_bytes, available);
}

static cpu_set_t affinity(void)
{
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    return allowed;
}

/* Skips the test where no limit could lower the count. */
static uint32_t several_processors(void)
{
    const cpu_set_t allowed = affinity();
    if (CPU_COUNT(&allowed) < 2)
        skip();
    return (uint32_t)CPU_COUNT(&allowed);
}

static void join_v2(const char *root)
{
    write_file(root, "proc/self/cgroup", "0::/pods/one\n");
    write_file(root, "proc/self/mountinfo",
               "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
               "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
}

/* As in a container without a cgroup namespace: it mounts only its own subtree. */
static void join_v1(const char *root)
{
    write_file(root, "proc/self/cgroup",
               "0::/\n5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc/job\n");
    write_file(root, "proc/self/mountinfo",
               "30 22 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
               "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
               "32 22 0:28 /docker/abc /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
               "33 22 0:29 /docker/ab /cg/neighbour ro - cgroup cgroup rw,memory\n"
               "34 22 0:29 /docker/abc /cg/the\\040memory ro - cgroup cgroup rw,memory\n");
}

static void without_cgroups_the_machine_is_the_limit(void **state)
{
    assert_memory(*state, 1024 * MIB, 512 * MIB);
    const cpu_set_t allowed = affinity();
    assert_int_equal(machine_core_count(*state), CPU_COUNT(&allowed));
}

static void affinity_limits_the_cores(void **state)
{
    several_processors();
    const cpu_set_t before = affinity();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    const uint32_t count = machine_core_count(*state);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    assert_int_equal(count, 1);
}

static void threads_of_one_core_count_once(void **state)
{
    several_processors();
    const cpu_set_t allowed = affinity();
    for (size_t processor = 0; processor < CPU_SETSIZE; processor++) {
        char name[96];
        snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                 processor);
        if (CPU_ISSET(processor, &allowed))
            write_file(*state, name, "0-1023\n");
    }
    assert_int_equal(machine_core_count(*state), 1);
}

static void a_v2_quota_on_any_level_limits_the_cores(void **state)
{
    const uint32_t processors = several_processors();
    join_v2(*state);
    write_file(*state, "sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    assert_int_equal(machine_core_count(*state), processors);
    write_file(*state, "sys/fs/cgroup/pods/cpu.max", "100000 50000\n");
    assert_int_equal(machine_core_count(*state), 2);
    write_file(*state, "sys/fs/cgroup/pods/cpu.max", "150000 100000\n");
    assert_int_equal(machine_core_count(*state), 1);
    write_file(*state, "sys/fs/cgroup/pods/cpu.max", "10000 100000\n");
    assert_int_equal(machine_core_count(*state), 1);
}

static void a_v1_quota_limits_the_cores(void **state)
{
    const uint32_t processors = several_processors();
    join_v1(*state);
    write_file(*state, "cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_file(*state, "cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(machine_core_count(*state), processors);
    write_file(*state, "cg/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    assert_int_equal(machine_core_count(*state), 1);
}

static void v2_memory_is_the_tightest_level_less_its_use(void **state)
{
    join_v2(*state);
    write_file(*state, "sys/fs/cgroup/pods/one/memory.max", "max\n");
    assert_memory(*state, 1024 * MIB, 512 * MIB);

    write_file(*state, "sys/fs/cgroup/pods/one/memory.high", "104857600\n");
    write_file(*state, "sys/fs/cgroup/pods/one/memory.current", "52428800\n");
    write_file(*state, "sys/fs/cgroup/pods/one/memory.stat",
               "anon 1\ninactive_file 10485760\nactive_file 20971520\n");
    assert_memory(*state, 100 * MIB, 80 * MIB);

    write_file(*state, "sys/fs/cgroup/pods/memory.max", "209715200\n");
    write_file(*state, "sys/fs/cgroup/pods/memory.current", "199229440\n");
    assert_memory(*state, 100 * MIB, 10 * MIB);
    write_file(*state, "sys/fs/cgroup/pods/memory.current", "309715200\n");
    assert_memory(*state, 100 * MIB, 0);
}

static void v1_memory_is_its_limit_less_its_use(void **state)
{
    join_v1(*state);
    write_file(*state, "cg/the memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_memory(*state, 1024 * MIB, 512 * MIB);

    write_file(*state, "cg/the memory/job/memory.limit_in_bytes", "104857600\n");
    write_file(*state, "cg/the memory/job/memory.usage_in_bytes", "52428800\n");
    write_file(*state, "cg/the memory/job/memory.stat",
               "inactive_file 1\ntotal_inactive_file 10485760\ntotal_active_file 0\n");
    assert_memory(*state, 100 * MIB, 60 * MIB);
}

static void damaged_files_set_no_limit(void **state)
{
    join_v2(*state);
    write_file(*state, "sys/fs/cgroup/pods/cpu.max", "100000 0\n");
    write_file(*state, "sys/fs/cgroup/pods/one/cpu.max", "100000");
    write_file(*state, "sys/fs/cgroup/pods/one/memory.max", "");
    without_cgroups_the_machine_is_the_limit(state);
    write_file(*state, "proc/self/mountinfo", "\n - \n1 2 - cgroup2 a b\n - cgroup2\n");
    without_cgroups_the_machine_is_the_limit(state);
    write_file(*state, "proc/self/cgroup", "\n0\n0:\n");
    without_cgroups_the_machine_is_the_limit(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(without_cgroups_the_machine_is_the_limit),
        TEST_IN_FOLDER(affinity_limits_the_cores),
        TEST_IN_FOLDER(threads_of_one_core_count_once),
        TEST_IN_FOLDER(a_v2_quota_on_any_level_limits_the_cores),
        TEST_IN_FOLDER(a_v1_quota_limits_the_cores),
        TEST_IN_FOLDER(v2_memory_is_the_tightest_level_less_its_use),
        TEST_IN_FOLDER(v1_memory_is_its_limit_less_its_use),
        TEST_IN_FOLDER(damaged_files_set_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
