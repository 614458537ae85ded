# The GPU plugins' planners are plain C, so they are tested on any machine.
check_PROGRAMS += tests/plugins/test_gpu_plan
TESTS += tests/plugins/test_gpu_plan
tests_plugins_test_gpu_plan_SOURCES = tests/plugins/test_gpu_plan.c plugins/gpu/plan.c
tests_plugins_test_gpu_plan_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins

check_PROGRAMS += tests/plugins/test_cuda_tiling
TESTS += tests/plugins/test_cuda_tiling
tests_plugins_test_cuda_tiling_SOURCES = \
	tests/plugins/test_cuda_tiling.c plugins/cuda/slab.c plugins/cuda/tiling.c
tests_plugins_test_cuda_tiling_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins -I$(srcdir)/plugins/gpu
