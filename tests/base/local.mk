base_tests = tests/base/test_dtype tests/base/test_file tests/base/test_json tests/base/test_log
check_PROGRAMS += $(base_tests)
TESTS += $(base_tests)
EXTRA_DIST += tests/base/testing.h
