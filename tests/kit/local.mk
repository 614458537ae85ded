kit_scripts = tests/kit/test_abi.py tests/kit/test_example.py
TESTS += $(kit_scripts)
EXTRA_DIST += $(kit_scripts) tests/kit/abi.py tests/kit/baseline.abi
