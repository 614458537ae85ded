# The CUDA plugins' planner is plain C, so it is tested on any machine.
check_PROGRAMS += tests/plugins/test_cuda_plan
TESTS += tests/plugins/test_cuda_plan
tests_plugins_test_cuda_plan_SOURCES = tests/plugins/test_cuda_plan.c plugins/cuda/plan.c
tests_plugins_test_cuda_plan_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins
