check_PROGRAMS += tests/checkpoint/test_config tests/checkpoint/test_weights \
	tests/checkpoint/test_conversions
TESTS += tests/checkpoint/test_config tests/checkpoint/test_weights \
	tests/checkpoint/test_conversions
