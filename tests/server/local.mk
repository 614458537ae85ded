server_scripts = tests/server/test_access.py tests/server/test_bad_input.py \
	tests/server/test_bench.py tests/server/test_life_cycle.py tests/server/test_load.py \
	tests/server/test_protocol.py tests/server/test_tools.py
TESTS += $(server_scripts)
EXTRA_DIST += $(server_scripts) tests/server/running_server.py tests/server/server_case.py \
	tests/server/oracle_clients.py tests/server/oracle_harness.py \
	tests/server/measure_growth.py tests/server/oracle_templates.py tests/server/tools.jinja

check_PROGRAMS += tests/server/test_exchange
TESTS += tests/server/test_exchange
tests_server_test_exchange_LDADD = libserver.la $(LDADD)
