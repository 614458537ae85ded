install_scripts = tests/install/test_manual.py tests/install/test_readme.py \
	tests/install/test_tarball.py
TESTS += $(install_scripts)
EXTRA_DIST += $(install_scripts) tests/install/from_source.sh
