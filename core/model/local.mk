libcore_la_SOURCES += \
	core/model/model.h \
	core/model/needs.c core/model/needs.h
