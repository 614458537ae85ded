text_tests = tests/text/test_merge_queue tests/text/test_recorded tests/text/test_tokenizer
check_PROGRAMS += $(text_tests)
TESTS += $(text_tests)
EXTRA_DIST += tests/text/cases.py tests/text/compare.py tests/text/record.py tests/text/recorded
