# The example is built out of tree, so it is installed as source, beside its manual.
examplesdir = $(docdir)/example
dist_examples_DATA = plugins/example/Makefile plugins/example/example.h \
	plugins/example/cache.c plugins/example/device.c plugins/example/gemm.c \
	plugins/example/plugin.c plugins/example/step.c plugins/example/token.c
dist_doc_DATA = docs/plugins.md docs/conformance.md
