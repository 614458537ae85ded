libcore_la_SOURCES += \
	core/ranks/activations.c \
	core/ranks/cache.c \
	core/ranks/device.c \
	core/ranks/forward.c \
	core/ranks/group.c core/ranks/group.h \
	core/ranks/slice.c core/ranks/slice.h \
	core/ranks/split.c core/ranks/split.h \
	core/ranks/state.h \
	core/ranks/steps.c \
	core/ranks/team.c core/ranks/team.h \
	core/ranks/weights.c
