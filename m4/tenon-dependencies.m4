# TENON_REQUIRE(PREFIX, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([TENON_REQUIRE],
    [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install $3])])])

# TENON_OPTIONAL(PREFIX, NAME, MODULE, DEBIAN-PACKAGE, PURPOSE)
# Adds --with-NAME, the conditional and macro HAVE_PREFIX, and $tenon_NAME_summary.
AC_DEFUN([TENON_OPTIONAL], [
    AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do without $5])], [], [with_$2=auto])
    tenon_$2_summary="no (--without-$2)"
    AS_IF([test "$with_$2" != no],
        [PKG_CHECK_MODULES([$1], [$3],
            [tenon_$2_summary=yes
             AC_DEFINE([HAVE_$1], [1], [Whether $3 is used.])],
            [AS_IF([test "$with_$2" = yes], [AC_MSG_ERROR([$3 is missing: install $4])])
             tenon_$2_summary="no (install $4)"])])
    AM_CONDITIONAL([HAVE_$1], [test "$tenon_$2_summary" = yes])
])
