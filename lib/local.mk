include lib/base/local.mk
include lib/syntax/local.mk
include lib/wire/local.mk
include lib/process/local.mk
include lib/shell/local.mk
include lib/policy/local.mk
include lib/sandbox/local.mk
include lib/workdir/local.mk
include lib/net/local.mk
include lib/keeper/local.mk
include lib/supervisor/local.mk
include lib/keys/local.mk
include lib/protocol/local.mk
include lib/api/local.mk
include lib/jobs/local.mk
include lib/python/local.mk

noinst_LTLIBRARIES = lib/libhost.la lib/libhelper.la
lib_libhost_la_SOURCES = $(host_sources)
lib_libhelper_la_SOURCES = $(helper_sources)
HOST_LIBS = lib/libhost.la $(DEPENDENCY_LIBS)
HELPER_LIBS = lib/libhelper.la $(HOST_LIBS)

lib_LTLIBRARIES = lib/libexecd.la
lib_libexecd_la_SOURCES =
lib_libexecd_la_LIBADD = $(HOST_LIBS)
lib_libexecd_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:1 -no-undefined -Wl,--as-needed
pkgconfig_DATA = lib/libexecd.pc

# Hidden symbols still clash in a static link. As one object they can be made local.
install-exec-hook:
	archive=$(DESTDIR)$(libdir)/libexecd.a; test ! -f "$$archive" || { \
	    $(LD) -r --whole-archive "$$archive" -o "$$archive.o" && \
	    $(OBJCOPY) --localize-hidden "$$archive.o" && \
	    rm "$$archive" && $(AR) crs "$$archive" "$$archive.o" && rm "$$archive.o"; }
