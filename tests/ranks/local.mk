check_PROGRAMS += tests/ranks/test_failures
TESTS += tests/ranks/test_failures
