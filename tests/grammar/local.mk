check_PROGRAMS += tests/grammar/test_grammar tests/grammar/time_masks
TESTS += tests/grammar/test_grammar tests/grammar/test_generate.py
EXTRA_DIST += tests/grammar/oracle_real_model.py tests/grammar/record.py \
	tests/grammar/recorded.json tests/grammar/schemas.py tests/grammar/test_generate.py
