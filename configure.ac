AC_PREREQ([2.69])
AC_INIT([opscope], [0.1.0])
AC_CONFIG_SRCDIR([daemon/opscoped.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
: ${ARFLAGS=cr}
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PATH_PROG([PYTHON], [python3], [python3])

AC_ARG_ENABLE([reports],
	[AS_HELP_STRING([--disable-reports], [build only what a board needs: opscoped, opctl, operf and ophelp])],
	[], [enable_reports=yes])
AM_CONDITIONAL([REPORTS], [test "$enable_reports" = yes])
AC_ARG_ENABLE([static],
	[AS_HELP_STRING([--enable-static], [link statically; the default when cross-building with --disable-reports])],
	[], [AS_IF([test "$cross_compiling/$enable_reports" = yes/no], [enable_static=yes], [enable_static=no])])
AS_IF([test "$enable_static" = yes], [
	CFLAGS="$CFLAGS -ffunction-sections -fdata-sections"
	LDFLAGS="$LDFLAGS -static -Wl,--gc-sections"
])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])

WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wpointer-arith -Wstrict-prototypes -Wmissing-prototypes"
WARNINGS="$WARNINGS -Wwrite-strings -Wno-unused-parameter -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

dnl OP_REQUIRE(VARIABLE, HEADER, FUNCTION, LIBRARY CHOICES, DEBIAN PACKAGE)
dnl Appends the first choice that links to VARIABLE. All that is missing is named in one message.
missing=
AC_DEFUN([OP_REQUIRE], [
	AC_MSG_CHECKING([for $2 and $3])
	op_found=no
	op_saved_libs=$LIBS
	for op_choice in $4; do
		LIBS="$op_choice $BASE_LIBS $op_saved_libs"
		AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2>]], [[void *volatile used = (void *)$3; return !used;]])],
			[op_found=$op_choice; break])
	done
	LIBS=$op_saved_libs
	AC_MSG_RESULT([$op_found])
	AS_IF([test "$op_found" = no], [missing="$missing $5"], [$1="$op_found $$1"])
])

dnl Debian keeps libiberty's headers in a directory of their own.
AC_CHECK_DECLS([basename, asprintf, vasprintf, snprintf, vsnprintf, strverscmp, strnlen])
for op_directory in "" /usr/include/libiberty /usr/local/include/libiberty; do
	op_saved_cppflags=$CPPFLAGS
	CPPFLAGS="$CPPFLAGS${op_directory:+ -isystem $op_directory}"
	AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <libiberty.h>]])], [break])
	CPPFLAGS=$op_saved_cppflags
done

OP_REQUIRE([BASE_LIBS], [zlib.h], [crc32], [-lz], [zlib1g-dev])
OP_REQUIRE([BASE_LIBS], [zstd.h], [ZSTD_compressCCtx], [-lzstd], [libzstd-dev])
OP_REQUIRE([BASE_LIBS], [xxhash.h], [XXH3_128bits], [-lxxhash], [libxxhash-dev])
OP_REQUIRE([BASE_LIBS], [libiberty.h], [xmemdup], [-liberty], [libiberty-dev])
OP_REQUIRE([BASE_LIBS], [popt.h], [poptGetContext], [-lpopt], [libpopt-dev])
OP_REQUIRE([BASE_LIBS], [gelf.h], [gelf_getchdr], [-lelf], [libelf-dev])
OP_REQUIRE([BASE_LIBS], [elfutils/libdw.h], [dwarf_next_cfi], [-ldw], [libdw-dev])
OP_REQUIRE([JSON_LIBS], [json-c/json_object.h], [json_object_new_array_ext], [-ljson-c], [libjson-c-dev])
AS_IF([test "$enable_reports" = yes], [
	dnl Debian's plain libbfd knows only the host's architecture; other systems have only the plain names.
	OP_REQUIRE([REPORT_LIBS], [dis-asm.h], [disassemble_free_target],
		["-lopcodes-multiarch -lbfd-multiarch" "-lopcodes -lbfd"], [binutils-multiarch-dev])
	OP_REQUIRE([REPORT_LIBS], [archive.h], [archive_write_add_filter_zstd], [-larchive], [libarchive-dev])
	OP_REQUIRE([REPORT_LIBS], [libdeflate.h], [libdeflate_zlib_decompress], [-ldeflate], [libdeflate-dev])
	OP_REQUIRE([REPORT_LIBS], [dlfcn.h], [dlopen], [-ldl], [libc6-dev])
	OP_REQUIRE([HTTP_LIBS], [microhttpd.h], [MHD_basic_auth_get_username_password], [-lmicrohttpd], [libmicrohttpd-dev])
	AC_CHECK_HEADER([elfutils/debuginfod.h], [], [missing="$missing libdebuginfod-dev"])
])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([libraries are missing. On Debian, install them with:
  apt-get install$missing])])
AC_SUBST([BASE_LIBS])
AC_SUBST([JSON_LIBS])
AC_SUBST([REPORT_LIBS])
AC_SUBST([HTTP_LIBS])

AC_CHECK_HEADERS([linux/landlock.h linux/openat2.h])
dnl libpfm4 is loaded when it is needed, which a static program cannot do.
AS_CASE([$host_cpu/$enable_static], [x86_64/no|i?86/no], [
	AC_CHECK_HEADERS([perfmon/pfmlib_perf_event.h], [], [AC_MSG_WARN([without libpfm4-dev, x86's events have no names])])
	AC_SEARCH_LIBS([dlopen], [dl])
])
AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [have_cmocka=yes])
AM_CONDITIONAL([CMOCKA], [test "$have_cmocka" = yes])

dnl The commands in the build tree find the event tables as installed ones do.
AC_CONFIG_COMMANDS([events], [mkdir -p share/opscope && ln -sfn "$ac_abs_top_srcdir/events" share/opscope/events])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
