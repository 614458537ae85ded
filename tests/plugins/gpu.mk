# The GPU plugins' planners are plain C, so they are tested on any machine.
check_PROGRAMS += tests/plugins/test_gpu_plan
TESTS += tests/plugins/test_gpu_plan
tests_plugins_test_gpu_plan_SOURCES = tests/plugins/test_gpu_plan.c plugins/gpu/plan.c
tests_plugins_test_gpu_plan_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins

cuda_tiling_sources = tests/plugins/cuda_shapes.h plugins/cuda/slab.c plugins/cuda/tiling.c

check_PROGRAMS += tests/plugins/test_cuda_tiling
TESTS += tests/plugins/test_cuda_tiling
tests_plugins_test_cuda_tiling_SOURCES = tests/plugins/test_cuda_tiling.c $(cuda_tiling_sources)
tests_plugins_test_cuda_tiling_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/plugins -I$(srcdir)/plugins/gpu

check_PROGRAMS += tests/plugins/test_cuda_sweeps
TESTS += tests/plugins/test_cuda_sweeps
tests_plugins_test_cuda_sweeps_SOURCES = tests/plugins/test_cuda_sweeps.c $(cuda_tiling_sources)
tests_plugins_test_cuda_sweeps_CPPFLAGS = $(tests_plugins_test_cuda_tiling_CPPFLAGS)
