include tests/plugins/cpu.mk
include tests/plugins/cuda.mk
