# Host code that each vendor's plugins compile against their own headers; see gpu.h.
GPU_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/plugins -I$(srcdir)/plugins/gpu \
	-DPLUGIN_VERSION='"$(PACKAGE_VERSION)"'
GPU_SOURCES = \
	plugins/gpu/activation.c plugins/gpu/activation.h \
	plugins/gpu/arguments.c plugins/gpu/arguments.h \
	plugins/gpu/cache.c plugins/gpu/cache.h \
	plugins/gpu/carver.h \
	plugins/gpu/counts.h \
	plugins/gpu/device_ops.c \
	plugins/gpu/gpu.h \
	plugins/gpu/library.c plugins/gpu/library.h \
	plugins/gpu/marks.c plugins/gpu/marks.h \
	plugins/gpu/nccl_library.c plugins/gpu/nccl_library.h \
	plugins/gpu/objects.h \
	plugins/gpu/params.h \
	plugins/gpu/plan.c plugins/gpu/plan.h \
	plugins/gpu/ranks.c plugins/gpu/ranks.h \
	plugins/gpu/roll_call.c plugins/gpu/roll_call.h \
	plugins/gpu/staging.c plugins/gpu/staging.h \
	plugins/gpu/step.c \
	plugins/gpu/tables.h \
	plugins/gpu/token.c \
	plugins/gpu/upload.c plugins/gpu/upload.h \
	plugins/gpu/weight_check.c plugins/gpu/weight_check.h
