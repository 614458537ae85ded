#include "kernels.h"

typedef struct instruction_set {
    const char *name, *needs;
    const cpu_kernels *(*find)(void);
} instruction_set;

tenon_status kernels_choose(const char *name, const cpu_kernels **kernels, tenon_error *error)
{
    static const instruction_set fastest_first[] = {
        {"avx512", "AVX-512 F, BW, DQ and VL", kernels_avx512},
        {"avx2", "AVX2, FMA and F16C", kernels_avx2},
    };
    for (size_t i = 0; i < sizeof fastest_first / sizeof *fastest_first; i++) {
        const instruction_set *set = &fastest_first[i];
        const bool is_named = strcmp(name, set->name) == 0;
        if (!is_named && strcmp(name, "auto") != 0)
            continue;
        *kernels = set->find();
        if (*kernels)
            return TENON_OK;
        if (is_named)
            return TENON_FAIL(error, TENON_ERROR_SETTING,
                              "kernels = %s in [plugin:cpu] needs %s, which this processor lacks: "
                              "use auto",
                              name, set->needs);
    }
    *kernels = kernels_portable();
    return TENON_OK;
}
