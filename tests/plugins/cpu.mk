# What `tenon conform` cannot see of the cpu plugin.
cpu_tests = tests/plugins/test_cpu_device tests/plugins/test_cpu_machine \
	tests/plugins/test_cpu_multiply tests/plugins/test_cpu_numbers tests/plugins/test_cpu_pool
check_PROGRAMS += $(cpu_tests)
TESTS += $(cpu_tests)
CPU_TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins -I$(srcdir)/tests

tests_plugins_test_cpu_device_CPPFLAGS = $(CPU_TEST_CPPFLAGS)
tests_plugins_test_cpu_device_LDADD = $(LDADD) -ldl
EXTRA_tests_plugins_test_cpu_device_DEPENDENCIES = cpu.la

tests_plugins_test_cpu_machine_CPPFLAGS = $(CPU_TEST_CPPFLAGS)
tests_plugins_test_cpu_machine_SOURCES = tests/plugins/test_cpu_machine.c plugins/cpu/machine.c

tests_plugins_test_cpu_multiply_CPPFLAGS = $(CPU_TEST_CPPFLAGS)
tests_plugins_test_cpu_multiply_LDADD = $(cpu_vector_objects) \
	plugins/cpu/cpu_la-kernels_portable.lo $(LDADD) -lm

tests_plugins_test_cpu_numbers_CPPFLAGS = $(CPU_TEST_CPPFLAGS)

tests_plugins_test_cpu_pool_CPPFLAGS = $(CPU_TEST_CPPFLAGS)
tests_plugins_test_cpu_pool_SOURCES = tests/plugins/test_cpu_pool.c plugins/cpu/pool.c
