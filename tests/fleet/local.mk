# The example plugin, as the second kind of node.
check_LTLIBRARIES += tests/fleet/example.la
tests_fleet_example_la_SOURCES = $(EXAMPLE_FILES)
tests_fleet_example_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
tests_fleet_example_la_LDFLAGS = $(FAKE_PLUGIN_LINK_FLAGS)
tests_fleet_example_la_LIBADD = -lm

fleet_scripts = tests/fleet/test_conf.py tests/fleet/test_haproxy.py tests/fleet/test_vllm_router.py
TESTS += $(fleet_scripts)
EXTRA_DIST += $(fleet_scripts) tests/fleet/fleet_case.py
