check_PROGRAMS += tests/checkpoint/test_config tests/checkpoint/test_weights
TESTS += tests/checkpoint/test_config tests/checkpoint/test_weights
EXTRA_DIST += tests/checkpoint/folder.h
