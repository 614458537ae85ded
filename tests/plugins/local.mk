include tests/plugins/cpu.mk
include tests/plugins/gpu.mk
