plugin_LTLIBRARIES += cpu.la
cpu_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
cpu_la_LDFLAGS = $(PLUGIN_LINK_FLAGS)
cpu_la_LIBADD = -lm
cpu_la_SOURCES = \
	plugins/cpu/activation.c plugins/cpu/activation.h \
	plugins/cpu/arena.c plugins/cpu/arena.h \
	plugins/cpu/attention.c plugins/cpu/attention.h \
	plugins/cpu/cache.c plugins/cpu/cache.h \
	plugins/cpu/cache_move.c \
	plugins/cpu/cache_write.c \
	plugins/cpu/common.h \
	plugins/cpu/device.c plugins/cpu/device.h \
	plugins/cpu/embed.c plugins/cpu/embed.h \
	plugins/cpu/experts.c plugins/cpu/experts.h \
	plugins/cpu/gemm.c plugins/cpu/gemm.h \
	plugins/cpu/kernels.c plugins/cpu/kernels.h \
	plugins/cpu/kernels_avx2.c \
	plugins/cpu/kernels_avx512.c \
	plugins/cpu/kernels_portable.c \
	plugins/cpu/machine.c plugins/cpu/machine.h \
	plugins/cpu/matmul.c plugins/cpu/matmul.h \
	plugins/cpu/number.h \
	plugins/cpu/plugin.c \
	plugins/cpu/pool.c plugins/cpu/pool.h \
	plugins/cpu/ranks.c plugins/cpu/ranks.h \
	plugins/cpu/region.c plugins/cpu/region.h \
	plugins/cpu/sampler.c plugins/cpu/sampler.h \
	plugins/cpu/step.c plugins/cpu/step.h \
	plugins/cpu/vector_elementwise.h \
	plugins/cpu/vector_kernels.h \
	plugins/cpu/vector_multiply.h \
	plugins/cpu/vector_widen.h \
	plugins/cpu/weight.c plugins/cpu/weight.h

# UBSan keeps the vector loops' sums out of registers, which makes them over twenty times slower.
# They keep ASan, and their portable twins keep both.
cpu_vector_objects = plugins/cpu/cpu_la-kernels_avx2.lo plugins/cpu/cpu_la-kernels_avx512.lo
cpu_vector_sanitizing = -O2 -g1 -fno-sanitize=undefined -fno-sanitize-address-use-after-scope
$(cpu_vector_objects): override CFLAGS += \
	$(if $(findstring -fsanitize,$(TENON_CFLAGS)),$(cpu_vector_sanitizing))
