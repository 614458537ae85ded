TESTS += tests/bench/test_compare.py

# Built with the plugin itself, so that it never has older kernels.
if HAVE_CUDA
noinst_LTLIBRARIES += tests/bench/bare/cuda-sm90.la
tests_bench_bare_cuda_sm90_la_SOURCES = tests/bench/bare_products.c plugins/cuda-sm90/plugin.c
tests_bench_bare_cuda_sm90_la_CPPFLAGS = $(CUDA_HOST_CPPFLAGS)
tests_bench_bare_cuda_sm90_la_LDFLAGS = $(PLUGIN_LINK_FLAGS) -rpath $(abs_builddir) \
	-Wl,--wrap=gpu_launch,--wrap=gpu_capture_begin,--wrap=gpu_capture_end
tests_bench_bare_cuda_sm90_la_LIBADD = libcudahost.la
$(tests_bench_bare_cuda_sm90_la_OBJECTS): $(CUDA_SM90_FATBINS)
endif
