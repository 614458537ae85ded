# The CUDA plugins share their host code, and differ in the kernel images that they embed.
EXTRA_DIST += plugins/cuda/kernels plugins/cuda-sm90/kernels

if HAVE_CUDA
CUDA_HOST_CPPFLAGS = $(GPU_CPPFLAGS) -I$(srcdir)/plugins/cuda $(CUDA_CPPFLAGS) \
	-DCUDA_LIBDIR='"$(CUDA_LIBDIR)"'

noinst_LTLIBRARIES += libcudahost.la
libcudahost_la_CPPFLAGS = $(CUDA_HOST_CPPFLAGS)
libcudahost_la_LIBADD = -ldl -lm
libcudahost_la_SOURCES = $(GPU_SOURCES) \
	plugins/cuda/attention.c plugins/cuda/attention.h \
	plugins/cuda/blas.c plugins/cuda/blas.h \
	plugins/cuda/context.h \
	plugins/cuda/device.c plugins/cuda/device.h \
	plugins/cuda/driver.c plugins/cuda/driver.h \
	plugins/cuda/ffn.c plugins/cuda/ffn.h \
	plugins/cuda/gemm.c \
	plugins/cuda/gpu.c \
	plugins/cuda/kernels/params.h plugins/cuda/kernels/product_params.h \
	plugins/cuda/operand.c plugins/cuda/operand.h \
	plugins/cuda/probe.c \
	plugins/cuda/product.c plugins/cuda/product.h \
	plugins/cuda/queue.c \
	plugins/cuda/slab.c plugins/cuda/slab.h \
	plugins/cuda/slab_upload.c plugins/cuda/slab_upload.h \
	plugins/cuda/support.c plugins/cuda/support.h \
	plugins/cuda/tiling.c plugins/cuda/tiling.h \
	plugins/cuda/variant.h \
	plugins/cuda/weight.c plugins/cuda/weight.h \
	plugins/cuda/workspace.c plugins/cuda/workspace.h

plugin_LTLIBRARIES += cuda-sm80.la cuda-sm90.la
cuda_sm80_la_SOURCES = plugins/cuda-sm80/plugin.c
cuda_sm80_la_CPPFLAGS = $(CUDA_HOST_CPPFLAGS)
cuda_sm80_la_LDFLAGS = $(PLUGIN_LINK_FLAGS)
cuda_sm80_la_LIBADD = libcudahost.la
cuda_sm90_la_SOURCES = plugins/cuda-sm90/plugin.c
cuda_sm90_la_CPPFLAGS = $(CUDA_HOST_CPPFLAGS)
cuda_sm90_la_LDFLAGS = $(PLUGIN_LINK_FLAGS)
cuda_sm90_la_LIBADD = libcudahost.la

# fatbins/CAPABILITY/MODULE.fatbin, for each module that variant.h lists. NAME_VARIANT is
# kernels/NAME.cu, compiled for that variant.
CUDA_MODULES = common attention_64 attention_80 attention_96 attention_128 attention_256 \
	product_HALF product_FP8_WIDE product_INT4 product_INT8
CUDA_FP8_MODULES = $(CUDA_MODULES) product_FP8 product_FP8_BLOCK
CUDA_SM80_FATBINS = $(CUDA_MODULES:%=fatbins/80/%.fatbin) $(CUDA_FP8_MODULES:%=fatbins/89/%.fatbin)
CUDA_SM90_FATBINS = $(CUDA_FP8_MODULES:%=fatbins/90/%.fatbin)
CUDA_FATBINS = $(CUDA_SM80_FATBINS) $(CUDA_SM90_FATBINS)
CLEANFILES += $(CUDA_FATBINS) $(CUDA_FATBINS:=.d)

$(cuda_sm80_la_OBJECTS): $(CUDA_SM80_FATBINS)
$(cuda_sm90_la_OBJECTS): $(CUDA_SM90_FATBINS)

CUDA_TARGET_80 = 'arch=compute_80,code=[sm_80,compute_80]'
CUDA_TARGET_89 = 'arch=compute_89,code=[sm_89,compute_89]'
CUDA_TARGET_90 = arch=compute_90a,code=sm_90a
cuda_module = $(basename $(@F))
cuda_variant = $(patsubst attention_%,-DHEAD_SIZE=%, \
	$(patsubst product_%,-DFORMAT_OF_MODULE=FORMAT_%,$(filter-out common,$(cuda_module)))) \
	$(patsubst product_%,-DFOR_%,$(filter product_%,$(cuda_module)))

$(CUDA_FATBINS):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++17 -fatbin -Xfatbin -compress-all \
		-gencode $(CUDA_TARGET_$(notdir $(@D))) $(cuda_variant) \
		-I$(srcdir)/include -I$(srcdir)/plugins $(NVCCFLAGS) -MMD -MP -MF $@.d \
		$(srcdir)/plugins/cuda/kernels/$(firstword $(subst _, ,$(cuda_module))).cu -o $@

-include $(CUDA_FATBINS:=.d)
endif
