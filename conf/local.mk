# The pristine file is always installed. The one that is read belongs to whoever runs the node.
dist_pkgdata_DATA = conf/tenon.ini conf/fleet.ini conf/tenon.service conf/haproxy.cfg \
	conf/Containerfile conf/kubernetes.yaml
settingsdir = $(sysconfdir)/tenon

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(settingsdir)/conf.d'
	target='$(DESTDIR)$(settingsdir)/tenon.ini'; \
	test -e "$$target" || test -h "$$target" || $(INSTALL_DATA) '$(srcdir)/conf/tenon.ini' "$$target"

uninstall-local:
	target='$(DESTDIR)$(settingsdir)/tenon.ini'; \
	if cmp -s '$(srcdir)/conf/tenon.ini' "$$target"; then rm -f "$$target"; fi

.PHONY: settings-reference
settings-reference: tenon$(EXEEXT)
	{ sed '/^## Reference$$/,$$d' '$(srcdir)/docs/settings.md' && ./tenon config --reference; } >settings.tmp
	mv settings.tmp '$(srcdir)/docs/settings.md'
