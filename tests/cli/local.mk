TESTS += tests/cli/test_command_line.py tests/cli/test_install.py
EXTRA_DIST += tests/cli/test_command_line.py tests/cli/test_install.py
