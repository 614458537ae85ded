include tests/plugins/cuda.mk
