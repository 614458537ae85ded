# libcurl brings some thirty libraries with it, so only the program links it.
tenon_SOURCES += core/cli/pull/pull.h
if HAVE_PULL
tenon_SOURCES += \
	core/cli/pull/blob.c \
	core/cli/pull/cache.c core/cli/pull/cache.h \
	core/cli/pull/download.c core/cli/pull/download.h \
	core/cli/pull/listing.c core/cli/pull/listing.h \
	core/cli/pull/model.c
tenon_LDADD += $(PULL_LIBS)
else
tenon_SOURCES += core/cli/pull/absent.c
endif
