# Sets TENON_CFLAGS, with --enable-werror and --enable-sanitizers.
AC_DEFUN([TENON_COMPILER_FLAGS], [
    AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
    AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
        [use ASan and UBSan, or ThreadSanitizer])])

    TENON_CFLAGS="-std=c17 -pthread -fvisibility=hidden -Wall -Wextra -Wpedantic -Wshadow -Wvla"
    TENON_CFLAGS="$TENON_CFLAGS -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes"
    # From GCC 15 on, initializers leave padding as it was, and kernels' parameters are copied whole.
    tenon_saved_cflags=$CFLAGS
    CFLAGS="$CFLAGS -Werror -fzero-init-padding-bits=all"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[extern int probe;]])],
        [TENON_CFLAGS="$TENON_CFLAGS -fzero-init-padding-bits=all"])
    CFLAGS=$tenon_saved_cflags
    AS_IF([test "$enable_werror" = yes], [TENON_CFLAGS="$TENON_CFLAGS -Werror"])
    AS_CASE([${enable_sanitizers-no}],
        [yes], [TENON_CFLAGS="$TENON_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"],
        [thread], [TENON_CFLAGS="$TENON_CFLAGS -fsanitize=thread"],
        [no], [],
        [AC_MSG_ERROR([--enable-sanitizers takes no value, or thread])])
    AC_SUBST([TENON_CFLAGS])
])
