bin_PROGRAMS += tenon
tenon_LDADD = libcore.la
tenon_SOURCES = \
	core/cli/arguments.c core/cli/arguments.h \
	core/cli/command.h \
	core/cli/config.c \
	core/cli/help.c core/cli/help.h \
	core/cli/main.c \
	core/cli/probe.c core/cli/probe_json.c core/cli/probe_report.h core/cli/probe_text.c
