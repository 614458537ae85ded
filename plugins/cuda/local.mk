# The CUDA plugins share their host code, and differ in the kernel images that they embed.
EXTRA_DIST += plugins/cuda/kernels plugins/cuda-sm90/kernels

if HAVE_CUDA
CUDA_HOST_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins/cuda $(CUDA_CPPFLAGS) \
	-DPLUGIN_VERSION='"$(PACKAGE_VERSION)"' -DCUDA_LIBDIR='"$(CUDA_LIBDIR)"'

noinst_LTLIBRARIES += libcudahost.la
libcudahost_la_CPPFLAGS = $(CUDA_HOST_CPPFLAGS)
libcudahost_la_LIBADD = -ldl
libcudahost_la_SOURCES = \
	plugins/cuda/activation.c plugins/cuda/activation.h \
	plugins/cuda/attention.c \
	plugins/cuda/blas.c plugins/cuda/blas.h \
	plugins/cuda/cache.c plugins/cuda/cache.h \
	plugins/cuda/counts.h \
	plugins/cuda/device.c plugins/cuda/device.h \
	plugins/cuda/driver.c plugins/cuda/driver.h \
	plugins/cuda/gemm.c \
	plugins/cuda/gpu.c plugins/cuda/gpu.h \
	plugins/cuda/kernels/params.h \
	plugins/cuda/library.c plugins/cuda/library.h \
	plugins/cuda/marks.c plugins/cuda/marks.h \
	plugins/cuda/plan.c plugins/cuda/plan.h \
	plugins/cuda/probe.c \
	plugins/cuda/staging.c plugins/cuda/staging.h \
	plugins/cuda/step.c \
	plugins/cuda/support.c plugins/cuda/support.h \
	plugins/cuda/token.c \
	plugins/cuda/upload.c plugins/cuda/upload.h \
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

# fatbins/CAPABILITY/MODULE.fatbin, for each module that variant.h lists.
CUDA_MODULES = common attention64 attention80 attention96 attention128 attention256
cuda_fatbins = $(CUDA_MODULES:%=fatbins/$(1)/%.fatbin)
CUDA_FATBINS = $(call cuda_fatbins,80) $(call cuda_fatbins,89) $(call cuda_fatbins,90)
CLEANFILES += $(CUDA_FATBINS) $(CUDA_FATBINS:=.d)

$(cuda_sm80_la_OBJECTS): $(call cuda_fatbins,80) $(call cuda_fatbins,89)
$(cuda_sm90_la_OBJECTS): $(call cuda_fatbins,90)

CUDA_TARGET_80 = 'arch=compute_80,code=[sm_80,compute_80]'
CUDA_TARGET_89 = 'arch=compute_89,code=[sm_89,compute_89]'
CUDA_TARGET_90 = arch=compute_90a,code=sm_90a
cuda_head_size = $(patsubst attention%.fatbin,%,$(filter attention%,$(@F)))
cuda_module = $(patsubst %$(cuda_head_size).fatbin,%,$(@F))

$(CUDA_FATBINS):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++17 -fatbin -Xfatbin -compress-all \
		-gencode $(CUDA_TARGET_$(notdir $(@D))) $(cuda_head_size:%=-DHEAD_SIZE=%) \
		-I$(srcdir)/include -I$(srcdir)/plugins $(NVCCFLAGS) -MMD -MP -MF $@.d \
		$(srcdir)/plugins/cuda/kernels/$(cuda_module).cu -o $@

-include $(CUDA_FATBINS:=.d)
endif
