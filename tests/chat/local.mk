chat_programs = tests/chat/test_chat tests/chat/test_jinja tests/chat/test_message_parser \
	tests/chat/test_recorded
check_PROGRAMS += $(chat_programs)
TESTS += $(chat_programs) tests/chat/test_generate.py
EXTRA_DIST += tests/chat/compare.py tests/chat/conversations.py tests/chat/oracle.py \
	tests/chat/record.py tests/chat/recorded.json tests/chat/snippets.py tests/chat/templates \
	tests/chat/test_generate.py
