# Finds nvcc and the toolkit's headers. Sets NVCC, NVCCFLAGS, CUDA_CPPFLAGS, CUDA_LIBDIR, the
# conditional HAVE_CUDA and $tenon_cuda_summary. Nothing of the toolkit is linked.
AC_DEFUN([TENON_CUDA], [
    AC_ARG_WITH([cuda],
        [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the CUDA plugins, with this toolkit])],
        [], [with_cuda=auto])
    AC_ARG_VAR([NVCC], [the CUDA compiler])
    AC_ARG_VAR([NVCCFLAGS], [further flags for the CUDA compiler])

    AS_CASE([$with_cuda],
        [no], [],
        [yes|auto], [AC_PATH_PROG([NVCC], [nvcc], [],
                         [$PATH:${CUDA_HOME:-/usr/local/cuda}/bin])],
        [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])

    tenon_have_cuda=no
    AS_IF([test "$with_cuda" = no], [tenon_cuda_summary="no (--without-cuda)"],
        [test -z "$NVCC"], [tenon_cuda_summary="no (no nvcc: install the CUDA toolkit)"],
        [TENON_CUDA_TOOLKIT])
    AS_IF([test "$tenon_have_cuda" = no && test "$with_cuda" != auto && test "$with_cuda" != no],
        [AC_MSG_ERROR([CUDA plugins: $tenon_cuda_summary])])

    AS_IF([test "$enable_werror" = yes], [NVCCFLAGS="$NVCCFLAGS -Werror all-warnings"])
    AC_SUBST([CUDA_CPPFLAGS])
    AC_SUBST([CUDA_LIBDIR])
    AM_CONDITIONAL([HAVE_CUDA], [test "$tenon_have_cuda" = yes])
])

AC_DEFUN([TENON_CUDA_TOOLKIT], [
    tenon_cuda_root=$(dirname "$(dirname "$(readlink -f "$NVCC")")")
    for tenon_dir in "$tenon_cuda_root" "$tenon_cuda_root"/targets/*; do
        AS_IF([test -f "$tenon_dir/include/cuda.h" && test "$tenon_dir" != /usr],
            [CUDA_CPPFLAGS="-isystem $tenon_dir/include"; CUDA_LIBDIR=$tenon_dir/lib])
    done
    AS_IF([test -d "$tenon_cuda_root/lib64"], [CUDA_LIBDIR=$tenon_cuda_root/lib64])

    AC_MSG_CHECKING([whether the CUDA toolkit can build the plugins])
    tenon_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
    echo '__global__ void probe() {}' >conftest.cu
    AS_IF([$NVCC $NVCCFLAGS -fatbin -gencode arch=compute_90a,code=sm_90a conftest.cu \
               -o conftest.fatbin >&AS_MESSAGE_LOG_FD 2>&1],
        [AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
             #include <cublasLt.h>
             #include <cuda.h>
             _Static_assert(CUDA_VERSION >= 12040, "too old");]])],
            [tenon_have_cuda=yes; tenon_cuda_summary="cuda-sm80 and cuda-sm90, with $NVCC"],
            [tenon_cuda_summary="no (needs cuda.h and cublasLt.h of CUDA 12.4 or later)"])],
        [tenon_cuda_summary="no ($NVCC cannot compile for sm_90a: see config.log)"])
    rm -f conftest.cu conftest.fatbin
    CPPFLAGS=$tenon_saved_cppflags
    AC_MSG_RESULT([$tenon_have_cuda])
])
