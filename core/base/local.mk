libcore_la_SOURCES += \
	core/base/clock.c core/base/clock.h \
	core/base/dtype.c core/base/dtype.h \
	core/base/error.c core/base/error.h \
	core/base/file.c core/base/file.h \
	core/base/json.c core/base/json.h \
	core/base/json_settings.c core/base/json_settings.h \
	core/base/log.c core/base/log.h \
	core/base/path.c core/base/path.h \
	core/base/random.h \
	core/base/text_file.c core/base/text_file.h \
	core/base/weight_part.h
