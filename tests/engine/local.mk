check_LTLIBRARIES += tests/engine/lagging.la
tests_engine_lagging_la_SOURCES = tests/engine/lagging_plugin.c
tests_engine_lagging_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
tests_engine_lagging_la_LDFLAGS = $(PLUGIN_LINK_FLAGS) -rpath $(abs_builddir)
tests_engine_lagging_la_LIBADD = -ldl

check_PROGRAMS += tests/engine/test_scheduler
tests_engine_test_scheduler_SOURCES = \
	tests/engine/test_scheduler.c tests/engine/simulation.c tests/engine/simulation.h

TESTS += tests/engine/test_scheduler
