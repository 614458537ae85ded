check_PROGRAMS += tests/pull/test_hub
pull_scripts = tests/pull/test_cached_model.py tests/pull/test_pull.py
TESTS += tests/pull/test_hub $(pull_scripts)
EXTRA_DIST += $(pull_scripts) tests/pull/mock_hub.py tests/pull/pull_case.py \
	tests/pull/small_disk.py
