# One non-recursive build. Each folder adds its files in a local.mk.
ACLOCAL_AMFLAGS = -I m4

plugindir = $(pkglibdir)
pkgconfigdir = $(libdir)/pkgconfig

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/core \
	-DTENON_PLUGIN_DIR='"$(plugindir)"' -DTENON_SYSCONF_DIR='"$(sysconfdir)"' \
	$(INIH_CFLAGS) $(JSONC_CFLAGS) $(PCRE2_CFLAGS) $(UTF8PROC_CFLAGS) $(PULL_CFLAGS) \
	$(LIBEVENT_CFLAGS) $(TLS_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = $(TENON_CFLAGS)

# Plugins see the public headers only. libltdl binds lazily, so -z now moves a missing symbol
# from the middle of a step to loading.
PLUGIN_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include
PLUGIN_LINK_FLAGS = -module -avoid-version -shared -Wl,-z,now

pkginclude_HEADERS = include/tenon/backend.h
pkgconfig_DATA = tenon.pc

# The program and the tests link the core directly; libtenon exports only tenon.h of it.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(LTDL_LIBS) $(INIH_LIBS) $(JSONC_LIBS) $(PCRE2_LIBS) $(UTF8PROC_LIBS) -lm

lib_LTLIBRARIES = libtenon.la
libtenon_la_SOURCES =
libtenon_la_LIBADD = libcore.la
libtenon_la_LDFLAGS = -version-info 0:0:0 -no-undefined

bin_PROGRAMS =
plugin_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = autogen.sh README.md quickstart.sh tests/lint.sh .clang-format .clang-tidy ruff.toml

include core/base/local.mk
include core/config/local.mk
include core/backend/local.mk
include core/ranks/local.mk
include core/conform/local.mk
include core/checkpoint/local.mk
include core/text/local.mk
include core/text/grammar/local.mk
include core/text/jinja/local.mk
include core/model/local.mk
include core/engine/local.mk
include core/cli/local.mk
include core/cli/pull/local.mk
include core/server/local.mk
include plugins/cpu/local.mk
include plugins/gpu/local.mk
include plugins/cuda/local.mk
include plugins/rocm-gfx942/local.mk
include plugins/example.mk
include conf/local.mk
include man/local.mk
include tests/local.mk
