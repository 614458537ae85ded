check_PROGRAMS += tests/model/test_forward
model_scripts = tests/model/test_model_folders.py tests/model/test_seeded_models.py \
	tests/model/test_quantized_folders.py tests/model/test_ranks.py tests/model/test_torch_files.py
TESTS += tests/model/test_forward $(model_scripts)
EXTRA_DIST += $(model_scripts) tests/bench \
	tests/model/cases.py tests/model/greedy_run.py tests/model/seeded_model.py \
	tests/model/format_cases.py tests/model/seeded_formats.py tests/model/tensor_shapes.py \
	tests/model/dequantize.py tests/model/folder_case.py tests/model/torch_writer.py \
	tests/model/oracle_formats.py \
	tests/model/record.py tests/model/recorded.json tests/model/reference.py \
	tests/model/cut_model.py tests/model/oracle_backends.py tests/model/oracle_real_model.py
