check_LTLIBRARIES += tests/engine/lagging.la
tests_engine_lagging_la_SOURCES = tests/engine/lagging_plugin.c
tests_engine_lagging_la_CPPFLAGS = $(WRAPPER_CPPFLAGS)
tests_engine_lagging_la_LDFLAGS = $(PLUGIN_LINK_FLAGS) -rpath $(abs_builddir)
tests_engine_lagging_la_LIBADD = tests/wrapper/libwrapper.la

engine_programs = tests/engine/test_api tests/engine/test_capacity \
	tests/engine/test_scheduler tests/engine/test_stop_text
tests_engine_test_scheduler_SOURCES = \
	tests/engine/test_scheduler.c tests/engine/simulation.c tests/engine/simulation.h
engine_scripts = tests/engine/test_agreement.py tests/engine/test_embedding.py \
	tests/engine/test_generation.py tests/engine/test_limits.py

check_PROGRAMS += $(engine_programs)
TESTS += $(engine_programs) $(engine_scripts)
EXTRA_DIST += $(engine_scripts) tests/engine/engine_case.py tests/engine/small_model
