dnl SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
AC_PREREQ([2.69])
AC_INIT([uet], [0.1.0])
AC_CONFIG_SRCDIR([prov/uet/configure.m4])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIR([config])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.13 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

uet_cflags_given=${CFLAGS+yes}
AC_PROG_CC
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is required])])

m4_include([prov/uet/configure.m4])

dnl Compiler flags. Autoconf's default for CFLAGS is -g -O2.
UET_CFLAGS="-std=gnu11 -pthread -fvisibility=hidden -Wall -Wextra -Wshadow"
UET_CFLAGS="$UET_CFLAGS -Wstrict-prototypes -Wmissing-prototypes"
UET_CFLAGS="$UET_CFLAGS -Wno-unused-parameter"
AC_SUBST([UET_CFLAGS])

dnl UET_FLAG_OPTION(option, CONDITIONAL, help, compiler flags)
AC_DEFUN([UET_FLAG_OPTION], [
	AC_ARG_ENABLE([$1], [AS_HELP_STRING([--enable-$1], [$3])])
	AS_IF([test "x$enable_$1" = xyes],
	      [UET_CFLAGS="$UET_CFLAGS $4"
	       AC_DEFINE([$2], [1], [Define to 1 with --enable-$1.])])
	AM_CONDITIONAL([$2], [test "x$enable_$1" = xyes])
])
UET_FLAG_OPTION([werror], [HAVE_WERROR], [treat warnings as errors], [-Werror])
UET_FLAG_OPTION([asan], [HAVE_ASAN], [build with AddressSanitizer],
		[-fsanitize=address -fno-omit-frame-pointer])
UET_FLAG_OPTION([ubsan], [HAVE_UBSAN], [build with UndefinedBehaviorSanitizer],
		[-fsanitize=undefined -fno-sanitize-recover=undefined])
UET_FLAG_OPTION([tsan], [HAVE_TSAN], [build with ThreadSanitizer],
		[-fsanitize=thread])
AS_IF([test "x$enable_asan$enable_tsan" = xyesyes],
      [AC_MSG_ERROR([--enable-asan and --enable-tsan exclude each other])])

dnl ENABLE_DEBUG is libfabric's name for this, and is always defined there too.
AC_ARG_ENABLE([debug],
	      [AS_HELP_STRING([--enable-debug],
			      [check assertions (default with --enable-asan or --enable-tsan)])],
	      [], [enable_debug=$enable_asan$enable_tsan])
AS_CASE([$enable_debug], [*yes*], [uet_debug=1], [uet_debug=0])
AC_DEFINE_UNQUOTED([ENABLE_DEBUG], [$uet_debug],
		   [Define to 1 to check assertions, and to 0 otherwise.])

dnl A message passes through many short functions in different files, so the
dnl plugin is optimized as a whole. The objects also hold ordinary code, with
dnl which tools and tests link quickly. Flags of the user's own come first.
AC_ARG_ENABLE([lto],
	      [AS_HELP_STRING([--disable-lto],
			      [do not optimize the plugin across files])])
AS_CASE([$enable_lto:$uet_debug:$CFLAGS], [no:*|*:1:*|*-f*lto*], [uet_lto=no],
	[AC_MSG_CHECKING([whether $CC optimizes across files])
	 uet_saved_cflags=$CFLAGS
	 CFLAGS="$CFLAGS -Werror -flto=auto -ffat-lto-objects"
	 AC_LINK_IFELSE([AC_LANG_PROGRAM([[
#ifdef __clang__
#error Its archives need other tools than the default ones.
#endif
			]])], [uet_lto=yes], [uet_lto=no])
	 CFLAGS=$uet_saved_cflags
	 AC_MSG_RESULT([$uet_lto])])
AM_CONDITIONAL([HAVE_LTO], [test "$uet_lto" = yes])
AS_IF([test "$uet_lto" = yes && test -z "$uet_cflags_given"], [CFLAGS="-g -O3"])

dnl A program built without the sanitizer can load a plugin built with it only
dnl if the sanitizer's library comes first.
AS_IF([test "x$enable_asan" = xyes],
      [UET_PRELOAD=`$CC -print-file-name=libasan.so`],
      [test "x$enable_tsan" = xyes],
      [UET_PRELOAD=`$CC -print-file-name=libtsan.so`])
AC_SUBST([UET_PRELOAD])

dnl libfabric
AC_ARG_WITH([libfabric],
	    [AS_HELP_STRING([--with-libfabric=DIR],
			    [use the libfabric installed under DIR])])
AS_CASE([$with_libfabric],
	[no], [AC_MSG_ERROR([libfabric is required])],
	[""|yes], [],
	[uet_libdir=$with_libfabric/lib
	 test -e "$uet_libdir/libfabric.so" || uet_libdir=$with_libfabric/lib64
	 AS_IF([test ! -e "$uet_libdir/libfabric.so"],
	       [AC_MSG_ERROR([no libfabric.so under $with_libfabric])])
	 FABRIC_CFLAGS="-isystem $with_libfabric/include"
	 FABRIC_LIBS="-L$uet_libdir -Wl,-rpath,$uet_libdir -lfabric"
	 FABRIC_BINDIR=$with_libfabric/bin])
PKG_CHECK_MODULES([FABRIC], [libfabric], [],
	[AC_MSG_ERROR([libfabric not found: install libfabric-dev or give --with-libfabric=DIR])])
AC_SUBST([FABRIC_BINDIR])

AC_MSG_CHECKING([for libfabric 1.17 or later])
uet_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $FABRIC_CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>
#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 17
#error too old
#endif]])],
	[AC_MSG_RESULT([yes])],
	[AC_MSG_RESULT([no])
	 AC_MSG_ERROR([libfabric 1.17 or later is required, with its rdma/providers headers])])
CPPFLAGS=$uet_saved_CPPFLAGS

dnl The provider. Outside libfabric's tree it is always a plugin.
FI_UET_CONFIGURE([], [AC_MSG_ERROR([the provider needs:$uet_missing])])
AM_CONDITIONAL([HAVE_UET], [true])
AM_CONDITIONAL([HAVE_UET_DL], [true])
AC_DEFINE([HAVE_UET_DL], [1], [Define to 1 if the provider is a plugin.])

dnl Tools and tests. UET_OPTIONAL_MODULE(NAME, pkg-config module)
AC_DEFUN([UET_OPTIONAL_MODULE], [
	PKG_CHECK_MODULES([$1], [$2],
		[have_$2=yes
		 AC_DEFINE([HAVE_$1], [1], [Define to 1 if $2 is present.])],
		[have_$2=no])
	AM_CONDITIONAL([HAVE_$1], [test $have_$2 = yes])
])
UET_OPTIONAL_MODULE([CMOCKA], [cmocka])
dnl cmocka 2 warns of macros for which cmocka 1 has no replacement. Its
dnl release 2.0 misspells the switch.
CMOCKA_CFLAGS="$CMOCKA_CFLAGS -DCMOCKA_DISABLE_DEPRECATION_WARNINGS"
CMOCKA_CFLAGS="$CMOCKA_CFLAGS -DCMOCKA_DISABLE_DEPRECTATION_WARNINGS"
UET_OPTIONAL_MODULE([PCAP], [libpcap])
UET_OPTIONAL_MODULE([JANSSON], [jansson])
AC_CHECK_HEADER([uthash.h], [have_uthash=yes], [have_uthash=no])
AM_CONDITIONAL([HAVE_UTHASH], [test $have_uthash = yes])

AC_ARG_VAR([MPICC], [MPI C compiler for the MPI tests, or "no"])
AS_IF([test "x$MPICC" = xno], [MPICC=], [AC_CHECK_PROGS([MPICC], [mpicc])])
AS_IF([test -n "$MPICC"],
      [AC_DEFINE([HAVE_MPICC], [1], [Define to 1 if mpicc is present.])
       for uet_word in `$MPICC -show 2>/dev/null`; do
		AS_CASE([$uet_word],
			[-I*], [uet_dir=`echo "$uet_word" | cut -c3-`
				MPI_CFLAGS="$MPI_CFLAGS -isystem $uet_dir"],
			[-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $uet_word"])
       done])
AC_SUBST([MPI_CFLAGS])
AC_SUBST([MPI_LIBS])
AM_CONDITIONAL([HAVE_MPICC], [test -n "$MPICC"])

AC_ARG_WITH([fabtests],
	    [AS_HELP_STRING([--with-fabtests=DIR],
			    [where fabtests/upstream/run finds libfabric's fabtests])])
AS_CASE([$with_fabtests],
	[""|no], [],
	[AS_IF([test ! -x "$with_fabtests/bin/fi_rdm"],
	       [AC_MSG_ERROR([--with-fabtests: no $with_fabtests/bin/fi_rdm])])
	 FABTESTS_DIR=$with_fabtests])
AC_SUBST([FABTESTS_DIR])

AC_PATH_PROG([PANDOC], [pandoc])
AM_CONDITIONAL([HAVE_PANDOC], [test -n "$PANDOC"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([uet $PACKAGE_VERSION
  ISA-L (fast CRC):       $uet_have_isal
  optimized across files: $uet_lto
  verbs backend:          $uet_have_verbs
  USDT probes:            $uet_have_sdt
  libpcap (uet_dump):     $have_libpcap
  uthash (uet_dump):      $have_uthash
  jansson (tools):        $have_jansson
  cmocka (tests):         $have_cmocka
  mpicc (tests):          ${MPICC:-no}
  fabtests (tests):       ${FABTESTS_DIR:-no}])
