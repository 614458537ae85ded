check_PROGRAMS += tests/conform/test_faults
tests_conform_test_faults_SOURCES = \
	tests/conform/test_faults.c tests/conform/mimic.c tests/conform/mimic.h
tests_conform_test_faults_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_conform_test_faults_LDADD = tests/wrapper/libwrapper.la $(LDADD)

conform_scripts = tests/conform/test_command.py tests/conform/test_cuda.py
TESTS += tests/conform/test_faults $(conform_scripts)
EXTRA_DIST += $(conform_scripts) tests/conform/claims.py
