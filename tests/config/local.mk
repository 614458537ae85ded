check_PROGRAMS += tests/config/test_locale tests/config/test_values
TESTS += tests/config/test_locale tests/config/test_values tests/config/test_sources.py
EXTRA_DIST += tests/config/test_sources.py
