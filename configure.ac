AC_INIT([agent-sandbox], [0.2.0])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux/m4])
AC_CONFIG_SRCDIR([include/execd.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
: "${ARFLAGS=cr}" "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy])
LT_INIT([pic-only])

AC_CHECK_DECLS([pidfd_open, MADV_COLLAPSE], [],
    [AC_MSG_ERROR([the build needs glibc 2.36 and the headers of Linux 6.1, or later])],
    [[#include <sys/pidfd.h>
      #include <linux/mman.h>]])

PKG_CHECK_MODULES([CAP], [libcap])
PKG_CHECK_MODULES([SECCOMP], [libseccomp])
PKG_CHECK_MODULES([BSD], [libbsd libmd])
PKG_CHECK_MODULES([JSON], [json-c >= 0.15])
PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([EVENT_EXTRA], [libevent >= 2.1])
PKG_CHECK_MODULES([SSL], [openssl >= 3])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
WARNING_CFLAGS="-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

dnl The dynamic loader costs more than a small job does, at every start and at every fork.
AC_ARG_ENABLE([static-programs],
    [AS_HELP_STRING([--disable-static-programs],
                    [link the programs dynamically: slower, but what sanitizers need])])
AS_IF([test "$enable_static_programs" != no], [
    AC_MSG_CHECKING([for static libraries])
    BSD_LIBS=`$PKG_CONFIG --static --libs libbsd libmd`
    saved_LDFLAGS=$LDFLAGS saved_LIBS=$LIBS
    LDFLAGS="$LDFLAGS -static-pie" LIBS="$CAP_LIBS $BSD_LIBS $JSON_LIBS $EVENT_LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes])],
        [AC_MSG_ERROR([missing; install them, or configure with --disable-static-programs])])
    LDFLAGS=$saved_LDFLAGS LIBS=$saved_LIBS
    PROGRAM_LDFLAGS="-XCClinker -static-pie"
    dnl libevent mentions these, which a static program cannot use. We never reach them.
    for symbol in getaddrinfo freeaddrinfo getprotobynumber getservbyname; do
        NO_RESOLVER_LDFLAGS="$NO_RESOLVER_LDFLAGS -Wl,--defsym=$symbol=abort"
    done
])
AC_SUBST([NO_RESOLVER_LDFLAGS])
AC_SUBST([PROGRAM_LDFLAGS])

AC_CONFIG_FILES([Makefile lib/libexecd.pc])
AC_OUTPUT
