EXTRA_DIST += plugins/rocm-gfx942/kernels

if HAVE_ROCM
plugin_LTLIBRARIES += rocm-gfx942.la
rocm_gfx942_la_CPPFLAGS = $(GPU_CPPFLAGS) -I$(srcdir)/plugins/rocm-gfx942 $(ROCM_CPPFLAGS) \
	-DROCM_LIBDIR='"$(ROCM_LIBDIR)"'
rocm_gfx942_la_LDFLAGS = $(PLUGIN_LINK_FLAGS)
rocm_gfx942_la_LIBADD = -ldl
rocm_gfx942_la_SOURCES = $(GPU_SOURCES) \
	plugins/rocm-gfx942/attention.c \
	plugins/rocm-gfx942/context.h \
	plugins/rocm-gfx942/device.c plugins/rocm-gfx942/device.h \
	plugins/rocm-gfx942/gemm.c \
	plugins/rocm-gfx942/memory.c \
	plugins/rocm-gfx942/modules.c \
	plugins/rocm-gfx942/plugin.c \
	plugins/rocm-gfx942/product.c plugins/rocm-gfx942/product.h \
	plugins/rocm-gfx942/queue.c \
	plugins/rocm-gfx942/runtime.c plugins/rocm-gfx942/runtime.h \
	plugins/rocm-gfx942/section_upload.c plugins/rocm-gfx942/section_upload.h \
	plugins/rocm-gfx942/weight.c plugins/rocm-gfx942/weight.h \
	plugins/rocm-gfx942/workspace.c plugins/rocm-gfx942/workspace.h

# A code object for each module that modules.c embeds.
ROCM_MODULES = common attention product
ROCM_CODE_OBJECTS = $(ROCM_MODULES:%=gfx942/%.hsaco)
ROCM_KERNEL_FLAGS = -std=c++17 -Wall -Wextra -I$(srcdir)/include -I$(srcdir)/plugins $(HIPFLAGS)
# Newer releases of clang write no dependency file for device code.
ROCM_KERNEL_FILES = $(wildcard $(srcdir)/plugins/rocm-gfx942/kernels/*) \
	$(srcdir)/plugins/gpu/params.h $(srcdir)/include/tenon/backend.h
rocm_kernel_source = $(srcdir)/plugins/rocm-gfx942/kernels/$(basename $(@F)).hip
CLEANFILES += $(ROCM_CODE_OBJECTS)

$(filter %-modules.lo,$(rocm_gfx942_la_OBJECTS)): $(ROCM_CODE_OBJECTS)

$(ROCM_CODE_OBJECTS): $(ROCM_KERNEL_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		$(HIPCXX) $(HIP_TARGET_FLAGS) -O3 $(ROCM_KERNEL_FLAGS) $(rocm_kernel_source) -o $@
endif
