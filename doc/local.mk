dist_doc_DATA += $(wildcard $(srcdir)/doc/*.md)
dist_man1_MANS = doc/agent-sandbox.1 doc/execd-sh.1
dist_man3_MANS = doc/libexecd.3
dist_man5_MANS = doc/agent-sandbox-profile.5

include doc/apparmor/local.mk

exampledir = $(docdir)/examples
dist_example_DATA = doc/examples/embed.c doc/examples/event_loop.c \
	doc/examples/sample.cases doc/examples/tap.c

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = doc/completion/agent-sandbox

# systemd looks for user units here under /usr, /usr/local and ~/.local alike.
unitdir = $(datadir)/systemd/user
dist_unit_DATA = doc/systemd/agent-sandbox@.socket
EXTRA_DIST += doc/systemd/service.in .ci/debian/control .ci/debian/rules

# The service is written at installation, since bindir may be given only then.
service = $(DESTDIR)$(unitdir)/agent-sandbox@.service

install-data-local: install-apparmor
	$(MKDIR_P) '$(DESTDIR)$(unitdir)'
	sed 's|@bindir[@]|$(bindir)|' $(srcdir)/doc/systemd/service.in >'$(service)'
	chmod 644 '$(service)'

uninstall-local: uninstall-apparmor
	rm -f '$(service)'

# Builds $(PACKAGE)_$(VERSION)_ARCH.deb here, from the tarball. It needs debhelper.
.PHONY: deb
deb: dist
	rm -rf deb && $(MKDIR_P) deb && tar -C deb -xzf $(distdir).tar.gz
	cd deb/$(distdir) && cp -R .ci/debian debian && \
	printf '%s (%s) unstable; urgency=medium\n\n  * See NEWS.\n\n -- %s  %s\n' \
		$(PACKAGE) $(VERSION) "$$(sed -n 's/^Maintainer: //p' debian/control)" \
		"$$(date -R -r NEWS)" >debian/changelog && \
	env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	mv deb/$(PACKAGE)_*.deb . && rm -rf deb

CLEANFILES += $(PACKAGE)_*.deb
