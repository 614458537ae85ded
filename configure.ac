AC_PREREQ([2.69])
AC_INIT([Tenon], [0.1.0], [], [tenon])

# Autoconf deletes core dumps by name. On our folder of that name it would complain, and then leave
# its own scratch files behind.
rm() {
    if test "$1 $2" = "-f core"; then shift 2; command rm -f "$@"; else command rm "$@"; fi
}

AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_SYS_LARGEFILE
LT_INIT([disable-static dlopen])
PKG_PROG_PKG_CONFIG

TENON_COMPILER_FLAGS

TENON_REQUIRE([INIH], [inih], [libinih-dev])
TENON_REQUIRE([JSONC], [json-c], [libjson-c-dev])
TENON_REQUIRE([PCRE2], [libpcre2-8], [libpcre2-dev])
TENON_REQUIRE([UTF8PROC], [libutf8proc], [libutf8proc-dev])
TENON_REQUIRE([LIBEVENT], [libevent_core >= 2.1 libevent_extra], [libevent-dev])
AC_CHECK_LIB([ltdl], [lt_dlopenadvise], [AC_SUBST([LTDL_LIBS], [-lltdl])],
    [AC_MSG_ERROR([libltdl is missing: install libltdl-dev])])

TENON_OPTIONAL([PULL], [curl], [libcurl libcrypto], [libcurl4-openssl-dev libssl-dev], [tenon pull])
TENON_OPTIONAL([TLS], [tls], [libevent_openssl libssl libcrypto], [libssl-dev], [HTTPS])
TENON_OPTIONAL([CMOCKA], [cmocka], [cmocka], [libcmocka-dev], [make check])
# cmocka 2 deprecates assertions for which cmocka 1 has no replacement.
CMOCKA_CFLAGS="$CMOCKA_CFLAGS -DCMOCKA_DISABLE_DEPRECATION_WARNINGS"
TENON_CUDA
TENON_ROCM

AC_CONFIG_FILES([Makefile tenon.pc])
AC_OUTPUT

AC_MSG_NOTICE([Tenon $PACKAGE_VERSION will be built with:

    cpu plugin      yes
    CUDA plugins    $tenon_cuda_summary
    ROCm plugin     $tenon_rocm_summary
    tenon pull      $tenon_curl_summary
    HTTPS           $tenon_tls_summary
    tests           $tenon_cmocka_summary
    prefix          $prefix
])
