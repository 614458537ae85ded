libcore_la_SOURCES += \
	core/model/forward.c \
	core/model/layout.c core/model/layout.h \
	core/model/model.c core/model/model.h \
	core/model/needs.c core/model/needs.h \
	core/model/state.h
