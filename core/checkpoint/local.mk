libcore_la_SOURCES += \
	core/checkpoint/architecture.c core/checkpoint/architecture.h \
	core/checkpoint/checkpoint.c core/checkpoint/checkpoint.h \
	core/checkpoint/dummy_pool.c core/checkpoint/dummy_pool.h \
	core/checkpoint/generation_config.c core/checkpoint/generation_config.h \
	core/checkpoint/kv_scales.c core/checkpoint/kv_scales.h \
	core/checkpoint/kv_scales_file.c core/checkpoint/kv_scales_file.h \
	core/checkpoint/kv_scales_tensors.c core/checkpoint/kv_scales_tensors.h \
	core/checkpoint/model_config.c core/checkpoint/model_config.h \
	core/checkpoint/rope.c core/checkpoint/rope.h \
	core/checkpoint/safetensors.c core/checkpoint/safetensors.h \
	core/checkpoint/tensor.h \
	core/checkpoint/tensor_set.c core/checkpoint/tensor_set.h
