check_PROGRAMS += tests/pull/test_hub
TESTS += tests/pull/test_hub tests/pull/test_pull.py
EXTRA_DIST += tests/pull/mock_hub.py tests/pull/test_pull.py
