# Finds a clang that compiles for gfx942, and HIP's header. Sets HIPCXX, HIPFLAGS, HIP_TARGET_FLAGS,
# ROCM_CPPFLAGS, ROCM_LIBDIR, the conditional HAVE_ROCM and $tenon_rocm_summary. Nothing of ROCm is
# linked.
AC_DEFUN([TENON_ROCM], [
    AC_ARG_WITH([rocm],
        [AS_HELP_STRING([--with-rocm@<:@=DIR@:>@], [build the ROCm plugin, with this ROCm])],
        [], [with_rocm=auto])
    AC_ARG_VAR([HIPCXX], [a clang++ that compiles for gfx942])
    AC_ARG_VAR([HIPFLAGS], [further flags for HIPCXX])

    AS_CASE([$with_rocm],
        [no], [],
        [yes|auto], [tenon_rocm_root=${ROCM_PATH:-/opt/rocm}],
        [tenon_rocm_root=$with_rocm])
    tenon_have_rocm=no
    AS_IF([test "$with_rocm" = no], [tenon_rocm_summary="no (--without-rocm)"], [
        # A distribution's ROCm keeps its compiler elsewhere, and says where.
        tenon_rocm_clang=$("$tenon_rocm_root/bin/hipconfig" --hipclangpath 2>/dev/null)
        AC_PATH_PROG([HIPCXX], [clang++], [], [$tenon_rocm_root/llvm/bin:${tenon_rocm_clang:-/none}])
        AS_IF([test -z "$HIPCXX"], [AC_PATH_PROGS([HIPCXX], [clang++-19 clang++-20 clang++-21])])
        AS_IF([test -z "$HIPCXX"],
            [tenon_rocm_summary="no (install ROCm 6 or later, or clang-19, lld-19 and libamdhip64-dev)"],
            [TENON_ROCM_TOOLS])])
    AS_IF([test "$tenon_have_rocm" = no && test "$with_rocm" != auto && test "$with_rocm" != no],
        [AC_MSG_ERROR([ROCm plugin: $tenon_rocm_summary])])

    AS_IF([test "$enable_werror" = yes], [HIPFLAGS="$HIPFLAGS -Werror"])
    AC_SUBST([HIP_TARGET_FLAGS])
    AC_SUBST([ROCM_CPPFLAGS])
    AC_SUBST([ROCM_LIBDIR], [$tenon_rocm_root/lib])
    AM_CONDITIONAL([HAVE_ROCM], [test "$tenon_have_rocm" = yes])
])

AC_DEFUN([TENON_ROCM_TOOLS], [
    # Every ROCm from 6.0 on loads version 5 of the code object format.
    HIP_TARGET_FLAGS="-x hip --offload-arch=gfx942 -mcode-object-version=5 -nogpuinc -nogpulib"
    HIP_TARGET_FLAGS="$HIP_TARGET_FLAGS --cuda-device-only --no-gpu-bundle-output"
    ROCM_CPPFLAGS=-D__HIP_PLATFORM_AMD__
    AS_IF([test -f "$tenon_rocm_root/include/hip/hip_runtime_api.h" && test "$tenon_rocm_root" != /usr],
        [ROCM_CPPFLAGS="$ROCM_CPPFLAGS -isystem $tenon_rocm_root/include"])

    AC_MSG_CHECKING([whether $HIPCXX and HIP's header can build the ROCm plugin])
    tenon_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $ROCM_CPPFLAGS"
    echo '__attribute__((global)) void probe(float *x) { *x = __builtin_amdgcn_exp2f(*x); }' \
        >conftest.hip
    AS_IF([$HIPCXX $HIP_TARGET_FLAGS $HIPFLAGS conftest.hip -o conftest.hsaco >&AS_MESSAGE_LOG_FD 2>&1],
        [AC_COMPILE_IFELSE(
            [AC_LANG_PROGRAM([[#include <hip/hip_runtime_api.h>]], [[(void)hipGraphLaunch;]])],
            [tenon_have_rocm=yes; tenon_rocm_summary="rocm-gfx942, with $HIPCXX"],
            [tenon_rocm_summary="no (no hip_runtime_api.h: install ROCm or libamdhip64-dev)"])],
        [tenon_rocm_summary="no ($HIPCXX cannot build for gfx942, which needs its lld: see config.log)"])
    rm -f conftest.hip conftest.hsaco
    CPPFLAGS=$tenon_saved_cppflags
    AC_MSG_RESULT([$tenon_have_rocm])
])
