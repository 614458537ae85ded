AM_CPPFLAGS += -DTENON_PREFIX='"$(prefix)"' -DTENON_BIN_DIR='"$(bindir)"' \
	-DTENON_LIB_DIR='"$(libdir)"' -DTENON_OWN_PLUGINS='"$(plugin_LTLIBRARIES)"'

libcore_la_SOURCES += \
	core/config/environment.c \
	core/config/files.c \
	core/config/ini_reader.c core/config/ini_reader.h \
	core/config/install.c core/config/install.h \
	core/config/meaningless.c \
	core/config/record.h \
	core/config/row.c core/config/row.h \
	core/config/settings.c core/config/settings.h \
	core/config/spelling.c core/config/spelling.h \
	core/config/table.c \
	core/config/text.c core/config/text.h \
	core/config/value.c core/config/value.h
