# The manual is installed whole, with a man page that leads to it.
doc_DATA = $(wildcard $(srcdir)/docs/*)
man1_MANS = man/tenon.1
EXTRA_DIST += docs man/tenon.1.in
CLEANFILES += man/tenon.1

man/tenon.1: man/tenon.1.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@VERSION[@]|$(PACKAGE_VERSION)|' \
		-e 's|@settingsdir[@]|$(settingsdir)|' -e 's|@plugindir[@]|$(plugindir)|' \
		-e 's|@pkgdatadir[@]|$(pkgdatadir)|' -e 's|@docdir[@]|$(docdir)|' \
		'$(srcdir)/man/tenon.1.in' >$@
