# libcurl brings some thirty libraries with it, so only the program links it.
tenon_SOURCES += core/cli/pull.c core/cli/pull.h
if HAVE_PULL
tenon_SOURCES += \
	core/cli/download.c core/cli/download.h \
	core/cli/pull_blob.c core/cli/pull_listing.c core/cli/pull_model.c
tenon_LDADD += $(PULL_LIBS)
else
tenon_SOURCES += core/cli/pull_absent.c
endif
