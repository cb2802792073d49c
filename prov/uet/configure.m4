dnl SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only

dnl _FI_UET_REQUIRE(header, library or nothing, function, package to name)
AC_DEFUN([_FI_UET_REQUIRE], [
	uet_found=no
	AC_CHECK_HEADER([$1],
		[m4_ifval([$2],
			[AC_CHECK_LIB([$2], [$3],
				[uet_found=yes uet_LIBS="$uet_LIBS -l$2"])],
			[uet_found=yes])])
	AS_IF([test $uet_found = no], [uet_missing="$uet_missing $4"])
])

dnl _FI_UET_OPTIONAL(option, MACRO, purpose, header, library or nothing, function)
dnl Sets uet_have_<option>. Absence is an error only with --with-<option>.
AC_DEFUN([_FI_UET_OPTIONAL], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [do without $3])])
	uet_have_$1=no
	AS_IF([test "x$with_$1" != xno && test "x$enable_uet" != xno],
	      [AC_CHECK_HEADER([$4],
		[m4_ifval([$5],
			[AC_CHECK_LIB([$5], [$6],
				[uet_have_$1=yes uet_LIBS="$uet_LIBS -l$5"])],
			[uet_have_$1=yes])])])
	AS_IF([test $uet_have_$1 = yes],
	      [AC_DEFINE([$2], [1], [Define to 1 to use $3.])],
	      [test "x$with_$1" = xyes],
	      [AC_MSG_ERROR([--with-$1 was given, but $4 or its library is missing])])
	AM_CONDITIONAL([$2], [test $uet_have_$1 = yes])
])

dnl FI_UET_CONFIGURE(action if the provider can be built, action if not)
dnl On failure, uet_missing names what is lacking.
AC_DEFUN([FI_UET_CONFIGURE], [
	uet_missing=
	uet_LIBS=
	AS_IF([test "x$enable_uet" != xno], [
		_FI_UET_REQUIRE([sys/epoll.h], [], [], [Linux])
		_FI_UET_REQUIRE([openssl/evp.h], [crypto],
				[EVP_PKEY_new_raw_private_key], [OpenSSL-1.1.1])
		_FI_UET_REQUIRE([hwloc.h], [hwloc],
				[hwloc_topology_init], [hwloc])
		AC_CHECK_LIB([dl], [dlopen], [uet_LIBS="$uet_LIBS -ldl"])
		uet_LIBS="$uet_LIBS -lm"
	])

	_FI_UET_OPTIONAL([isal], [HAVE_ISAL], [ISA-L's CRC-32C],
			 [isa-l/crc.h], [isal], [crc32_iscsi])
	dnl Headers alone: libibverbs is loaded at run time, if it is there.
	_FI_UET_OPTIONAL([verbs], [HAVE_IBVERBS], [the verbs backend],
			 [infiniband/verbs.h])
	_FI_UET_OPTIONAL([sdt], [HAVE_SYS_SDT_H], [USDT probes], [sys/sdt.h])
	AC_SUBST([uet_LIBS])

	AS_IF([test "x$enable_uet" != xno && test -z "$uet_missing"], [$1], [$2])
])
