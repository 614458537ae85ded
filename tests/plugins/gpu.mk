# The GPU plugins' planner is plain C, so it is tested on any machine.
check_PROGRAMS += tests/plugins/test_gpu_plan
TESTS += tests/plugins/test_gpu_plan
tests_plugins_test_gpu_plan_SOURCES = tests/plugins/test_gpu_plan.c plugins/gpu/plan.c
tests_plugins_test_gpu_plan_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins
