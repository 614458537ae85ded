# The example is built out of tree, so it is installed as source, beside the manual.
EXAMPLE_FILES = plugins/example/example.h \
	plugins/example/cache.c plugins/example/device.c plugins/example/gemm.c \
	plugins/example/plugin.c plugins/example/step.c plugins/example/token.c
examplesdir = $(docdir)/example
dist_examples_DATA = plugins/example/Makefile $(EXAMPLE_FILES)
