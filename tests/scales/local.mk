check_PROGRAMS += tests/scales/test_moved_blocks tests/scales/test_stored_bytes
scales_scripts = tests/scales/test_sources.py tests/scales/test_calibrate.py \
	tests/scales/test_quantize.py
TESTS += tests/scales/test_moved_blocks tests/scales/test_stored_bytes $(scales_scripts)
EXTRA_DIST += $(scales_scripts) tests/scales/scales_case.py tests/scales/uneven_model.py \
	tests/scales/record.py tests/scales/recorded.json tests/scales/oracle_compressed_tensors.py
