libcore_la_SOURCES += \
	core/checkpoint/architecture.c core/checkpoint/architecture.h \
	core/checkpoint/checkpoint.c core/checkpoint/checkpoint.h \
	core/checkpoint/dummy_weights.c core/checkpoint/dummy_weights.h \
	core/checkpoint/float_rows.c core/checkpoint/float_rows.h \
	core/checkpoint/format.c core/checkpoint/format.h \
	core/checkpoint/format_fp8.c \
	core/checkpoint/format_gptq.c \
	core/checkpoint/format_packed.c \
	core/checkpoint/format_wide.c \
	core/checkpoint/generation_config.c core/checkpoint/generation_config.h \
	core/checkpoint/host_part.c core/checkpoint/host_part.h \
	core/checkpoint/hub.c core/checkpoint/hub.h \
	core/checkpoint/kv_scales.c core/checkpoint/kv_scales.h \
	core/checkpoint/kv_scales_file.c core/checkpoint/kv_scales_file.h \
	core/checkpoint/kv_scales_tensors.c core/checkpoint/kv_scales_tensors.h \
	core/checkpoint/model_config.c core/checkpoint/model_config.h \
	core/checkpoint/module.h \
	core/checkpoint/module_names.c core/checkpoint/module_names.h \
	core/checkpoint/parallel.c core/checkpoint/parallel.h \
	core/checkpoint/pickle.c core/checkpoint/pickle.h \
	core/checkpoint/quantization.c core/checkpoint/quantization.h \
	core/checkpoint/quantization_methods.c core/checkpoint/quantization_methods.h \
	core/checkpoint/repack.c core/checkpoint/repack.h \
	core/checkpoint/rope.c core/checkpoint/rope.h \
	core/checkpoint/safetensors.c core/checkpoint/safetensors.h \
	core/checkpoint/safetensors_header.c core/checkpoint/safetensors_header.h \
	core/checkpoint/stored_module.c core/checkpoint/stored_module.h \
	core/checkpoint/tensor.c core/checkpoint/tensor.h \
	core/checkpoint/tensor_set.c core/checkpoint/tensor_set.h \
	core/checkpoint/torch_file.c core/checkpoint/torch_file.h \
	core/checkpoint/zip.c core/checkpoint/zip.h
