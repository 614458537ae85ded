bin_PROGRAMS += tenon
tenon_LDADD = libserver.la libcore.la
tenon_SOURCES = \
	core/cli/arguments.c core/cli/arguments.h \
	core/cli/bench_kernels.c core/cli/kernel_timer.c core/cli/kernel_timer.h \
	core/cli/bench_latency.c core/cli/bench_throughput.c \
	core/cli/bench_load.c core/cli/bench_load.h \
	core/cli/calibrate.c core/cli/calibration.c core/cli/calibration.h \
	core/cli/key_tally.c core/cli/key_tally.h \
	core/cli/corpus.c core/cli/corpus.h core/cli/perplexity.c \
	core/cli/draft.c core/cli/draft.h \
	core/cli/quantize.c core/cli/quantize_weights.c core/cli/quantize_weights.h \
	core/cli/bench_serve.c core/cli/remote_load.c core/cli/remote_load.h \
	core/cli/remote_server.c core/cli/remote_server.h \
	core/cli/stream_tally.c core/cli/stream_tally.h \
	core/cli/command.h \
	core/cli/config.c \
	core/cli/conform.c \
	core/cli/engine_report.c core/cli/engine_report.h \
	core/cli/generate.c core/cli/generate_flags.c core/cli/generate_flags.h \
	core/cli/transcript.c core/cli/transcript.h \
	core/cli/help.c core/cli/help.h \
	core/cli/main.c \
	core/cli/pull.c \
	core/cli/serve.c \
	core/cli/probe.c core/cli/probe_json.c core/cli/probe_report.h core/cli/probe_text.c
