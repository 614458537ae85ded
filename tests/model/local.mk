check_PROGRAMS += tests/model/test_forward
TESTS += tests/model/test_forward
EXTRA_DIST += tests/bench
