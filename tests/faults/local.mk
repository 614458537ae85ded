check_LTLIBRARIES += tests/faults/failing.la tests/faults/cpu.la
tests_faults_failing_la_SOURCES = tests/faults/failing_plugin.c tests/faults/fault.h
tests_faults_failing_la_CPPFLAGS = $(WRAPPER_CPPFLAGS)
tests_faults_failing_la_LDFLAGS = $(FAKE_PLUGIN_LINK_FLAGS)
tests_faults_failing_la_LIBADD = tests/wrapper/libwrapper.la

# Those of allocators.c.
FAILING_ALLOCATORS = $(patsubst %,-Wl$(comma)--wrap=%, \
	malloc calloc realloc reallocarray aligned_alloc posix_memalign strdup strndup asprintf \
	vasprintf mmap open_memstream regcomp tsearch pthread_create json_tokener_new_ex \
	pcre2_match_data_create_8 pcre2_match_context_create_8 event_base_new event_new evhttp_new)
comma = ,

# The cpu plugin's own objects, linked again.
tests_faults_cpu_la_SOURCES = tests/faults/allocators.c
tests_faults_cpu_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_faults_cpu_la_LIBADD = $(cpu_la_OBJECTS) $(cpu_la_LIBADD) \
	$(JSONC_LIBS) $(PCRE2_LIBS) $(LIBEVENT_LIBS)
EXTRA_tests_faults_cpu_la_DEPENDENCIES = $(cpu_la_OBJECTS)
tests_faults_cpu_la_LDFLAGS = $(FAKE_PLUGIN_LINK_FLAGS) $(FAILING_ALLOCATORS)

check_PROGRAMS += tests/faults/sweep
tests_faults_sweep_SOURCES = tests/faults/sweep.c tests/faults/allocators.c tests/faults/fault.h \
	tests/faults/workload.c tests/faults/workload.h
tests_faults_sweep_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_faults_sweep_LDFLAGS = -export-dynamic $(FAILING_ALLOCATORS)
tests_faults_sweep_LDADD = tests/wrapper/libwrapper.la libserver.la libcore.la

TESTS += tests/faults/test_sweeps.py
EXTRA_DIST += tests/faults/test_sweeps.py
