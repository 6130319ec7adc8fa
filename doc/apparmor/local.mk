# An AppArmor profile names its program, so the build tree and the installation each get their own.
apparmordir = $(pkgdatadir)/apparmor
apparmor_source = $(srcdir)/doc/apparmor/agent-sandbox.in
installed_apparmor = $(DESTDIR)$(apparmordir)/agent-sandbox
noinst_DATA = doc/apparmor/agent-sandbox
CLEANFILES += doc/apparmor/agent-sandbox
EXTRA_DIST += doc/apparmor/agent-sandbox.in .ci/debian/postinst .ci/debian/prerm

doc/apparmor/agent-sandbox: $(apparmor_source)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	sed 's|@program[@]|$(abs_builddir)/src/{agent-sandbox,execd-sh}|' $(apparmor_source) >$@

install-apparmor:
	$(MKDIR_P) '$(DESTDIR)$(apparmordir)'
	sed 's|@program[@]|$(bindir)/{agent-sandbox,execd-sh}|' $(apparmor_source) >'$(installed_apparmor)'
	chmod 644 '$(installed_apparmor)'

uninstall-apparmor:
	rm -f '$(installed_apparmor)'

.PHONY: install-apparmor uninstall-apparmor
