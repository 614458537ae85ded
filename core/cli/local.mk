bin_PROGRAMS += tenon
tenon_LDADD = libserver.la libcore.la

# What all commands share.
tenon_SOURCES = \
	core/cli/arguments.c core/cli/arguments.h \
	core/cli/command.h \
	core/cli/engine_report.c core/cli/engine_report.h \
	core/cli/help.c core/cli/help.h \
	core/cli/main.c \
	core/cli/progress.h

# The commands.
tenon_SOURCES += \
	core/cli/bench_kernels.c \
	core/cli/bench_latency.c \
	core/cli/bench_serve.c \
	core/cli/bench_throughput.c \
	core/cli/calibrate.c \
	core/cli/config.c \
	core/cli/conform.c \
	core/cli/generate.c \
	core/cli/perplexity.c \
	core/cli/probe.c \
	core/cli/pull.c \
	core/cli/quantize.c \
	core/cli/serve.c

# Their parts. scales/ serves calibrate, perplexity and quantize.
tenon_SOURCES += \
	core/cli/bench/kernel_timer.c core/cli/bench/kernel_timer.h \
	core/cli/bench/load.c core/cli/bench/load.h \
	core/cli/bench/remote_load.c core/cli/bench/remote_load.h \
	core/cli/bench/remote_server.c core/cli/bench/remote_server.h \
	core/cli/bench/stream_tally.c core/cli/bench/stream_tally.h \
	core/cli/generate/flags.c core/cli/generate/flags.h \
	core/cli/generate/transcript.c core/cli/generate/transcript.h \
	core/cli/probe/json.c \
	core/cli/probe/report.h \
	core/cli/probe/text.c \
	core/cli/scales/calibration.c core/cli/scales/calibration.h \
	core/cli/scales/corpus.c core/cli/scales/corpus.h \
	core/cli/scales/draft.c core/cli/scales/draft.h \
	core/cli/scales/key_tally.c core/cli/scales/key_tally.h \
	core/cli/scales/quantize_weights.c core/cli/scales/quantize_weights.h
