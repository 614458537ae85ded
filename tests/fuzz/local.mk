check_PROGRAMS += tests/fuzz/replay
TESTS += tests/fuzz/test_replay.py
EXTRA_DIST += tests/fuzz/test_replay.py tests/fuzz/run.py tests/fuzz/findings \
	tests/fuzz/seeds.py tests/fuzz/seeds_checkpoint.py tests/fuzz/seeds_text.py \
	tests/fuzz/seeds_server.py

check_LTLIBRARIES += tests/fuzz/libtargets.la
tests_fuzz_libtargets_la_SOURCES = \
	tests/fuzz/folder.c tests/fuzz/folder.h \
	tests/fuzz/ini.c \
	tests/fuzz/model_config.c \
	tests/fuzz/request.c \
	tests/fuzz/scales.c \
	tests/fuzz/schema.c \
	tests/fuzz/target.c tests/fuzz/target.h \
	tests/fuzz/template.c \
	tests/fuzz/tokenizer.c \
	tests/fuzz/weights.c
FUZZ_LIBS = tests/fuzz/libtargets.la libserver.la libcore.la
FUZZ_WRAPS = -Wl,--wrap=file_map,--wrap=file_unmap,--wrap=tensor_evict

tests_fuzz_replay_SOURCES = tests/fuzz/replay.c tests/fuzz/heap_files.c
tests_fuzz_replay_LDADD = $(FUZZ_LIBS)
tests_fuzz_replay_LDFLAGS = $(FUZZ_WRAPS)

# Needs clang, so only run.py builds it.
EXTRA_PROGRAMS = tests/fuzz/fuzz
CLEANFILES += tests/fuzz/fuzz
tests_fuzz_fuzz_SOURCES = tests/fuzz/libfuzzer.c tests/fuzz/heap_files.c \
	tests/fuzz/json_mutator.c tests/fuzz/json_mutator.h
tests_fuzz_fuzz_LDADD = $(FUZZ_LIBS)
tests_fuzz_fuzz_LDFLAGS = $(FUZZ_WRAPS) -fsanitize=fuzzer
