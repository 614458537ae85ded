cli_scripts = tests/cli/test_command_line.py tests/cli/test_install.py \
	tests/cli/test_saved_files.py
TESTS += $(cli_scripts)
EXTRA_DIST += $(cli_scripts) tests/cli/kept_flags.txt
