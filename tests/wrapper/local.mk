# What the test plugins that wrap another one share. Like a plugin, it knows nothing of the core.
WRAPPER_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/tests
check_LTLIBRARIES += tests/wrapper/libwrapper.la
tests_wrapper_libwrapper_la_SOURCES = \
	tests/wrapper/recorder.c tests/wrapper/recorder.h \
	tests/wrapper/tables.c tests/wrapper/tables.h
tests_wrapper_libwrapper_la_CPPFLAGS = $(WRAPPER_CPPFLAGS)
tests_wrapper_libwrapper_la_LIBADD = -ldl
