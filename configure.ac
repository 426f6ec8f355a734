AC_PREREQ([2.69])
AC_INIT([Ringside], [0.1.0], [], [ringside])
AC_CONFIG_SRCDIR([include/ringside.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign serial-tests subdir-objects tar-ustar no-define])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AC_CHECK_TOOL([OBJCOPY], [objcopy], [AC_MSG_ERROR([objcopy is needed; install binutils])])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wundef -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([server], [AS_HELP_STRING([--disable-server], [build only the agent, which needs nothing but libc])])
AM_CONDITIONAL([SERVER], [test "$enable_server" != no])
AS_IF([test "$enable_server" != no], [
    PKG_CHECK_MODULES([SERVER], [libmicrohttpd >= 0.9.75 libwebsockets >= 4.0 libuv libxxhash >= 0.8 libcjson libzstd zlib nettle gnutls >= 3.6.3 libcurl >= 7.68])
    PKG_CHECK_MODULES([SYMBOLIZER], [libdw >= 0.175 libelf zlib])
    AC_CHECK_LIB([iberty], [cplus_demangle], [:], [AC_MSG_ERROR([libiberty is needed, to demangle names])])
    AC_CHECK_HEADER([uthash.h], [:], [AC_MSG_ERROR([uthash.h is needed; install uthash-dev])])
    # Only its headers: the library is loaded when there is code to show.
    PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4.0])
])

AC_ARG_ENABLE([web], [AS_HELP_STRING([--disable-web], [leave out the dashboard, which a checkout builds with Node.js])])
AM_CONDITIONAL([WEB], [test "$enable_web" != no])
AS_IF([test "$enable_server" != no && test "$enable_web" != no], [
    AC_DEFINE([WITH_DASHBOARD], [1], [Whether the server has the dashboard built in.])
    AC_PATH_PROG([NPM], [npm])
    AS_IF([test -z "$NPM" && test ! -f "$srcdir/web/dist/app.js"],
          [AC_MSG_ERROR([npm is needed to build the dashboard from a checkout; use a release tarball, or --disable-web])])
])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_NOTICE([libcheck is missing, so `make check` will not work])])

AC_ARG_VAR([JAVA_HOME], [the JDK whose headers build the JVM adapter; by default that of javac])
jdk=${JAVA_HOME:-$(javac=$(command -v javac) && dirname "$(dirname "$(readlink -f "$javac")")")}
AS_IF([test -f "$jdk/include/jvmticmlr.h" && grep -q JNI_VERSION_9 "$jdk/include/jni.h"],
      [JVM_CFLAGS="-isystem '$jdk/include' -isystem '$jdk/include/linux'"],
      [AC_MSG_NOTICE([no JDK 9 or later was found, so the JVM adapter is left out; install one, or set JAVA_HOME])])
AC_SUBST([JVM_CFLAGS])
AM_CONDITIONAL([JVM], [test -n "$JVM_CFLAGS"])

PKG_CHECK_MODULES([LUAJIT], [luajit >= 2.1], [luajit=yes],
                  [AC_MSG_NOTICE([LuaJIT's headers are missing, so the LuaJIT adapter is left out])])
AM_CONDITIONAL([LUAJIT], [test "$luajit" = yes])

AM_CONDITIONAL([NATIVE], [test "$cross_compiling" != yes])
# Its static library, since the adapter wraps its calls of libc as it links.
AS_IF([test -f "$($CC -print-file-name=libtcc.a)" && echo "$($CC -dumpmachine)" | grep -qE '^(x86_64|aarch64)'],
      [AC_CHECK_HEADER([libtcc.h], [tcc=yes])])
AS_IF([test "$tcc" != yes], [AC_MSG_NOTICE([libtcc.a is missing, so the tcc adapter is left out])])
AM_CONDITIONAL([TCC], [test "$tcc" = yes])

AC_CONFIG_FILES([Makefile agent/ringside.pc])
AC_OUTPUT
