chat_tests = tests/chat/test_recorded
check_PROGRAMS += $(chat_tests)
TESTS += $(chat_tests)
EXTRA_DIST += tests/chat/compare.py tests/chat/conversations.py tests/chat/oracle.py \
	tests/chat/record.py tests/chat/recorded.json tests/chat/snippets.py tests/chat/templates
