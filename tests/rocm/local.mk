# The ROCm plugin, through a stand-in for the HIP runtime that runs its kernels' source on the host.
rocm_scripts = tests/rocm/test_code_objects.py tests/rocm/test_conformance.py \
	tests/rocm/test_models.py tests/rocm/test_ranks.py tests/rocm/test_selection.py tests/rocm/test_stand_in.py
TESTS += $(rocm_scripts)
EXTRA_DIST += $(rocm_scripts) tests/rocm/rocm_case.py tests/rocm/stand_in

if HAVE_ROCM
AM_TESTS_ENVIRONMENT += export TEST_HIPCXX='$(HIPCXX)';

STAND_IN = stand_in/libamdhip64.so
STAND_IN_KERNELS = $(ROCM_MODULES:%=stand_in/%.o)
STAND_IN_RUNTIME = $(patsubst %,stand_in/%.o,block collectives device instructions memory module queue)
STAND_IN_FLAGS = -fPIC -march=native -fcf-protection=none -U_FORTIFY_SOURCE
check_DATA = $(STAND_IN)
CLEANFILES += stand_in/*

$(STAND_IN_KERNELS):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(HIPCXX) -x c++ -O1 -fno-strict-aliasing -fno-exceptions \
		$(STAND_IN_FLAGS) $(ROCM_KERNEL_FLAGS) -include $(srcdir)/tests/rocm/stand_in/builtins.h \
		-MMD -MP -MF $@.d -c $(rocm_kernel_source) -o $@

$(STAND_IN_RUNTIME): stand_in/%.o: $(srcdir)/tests/rocm/stand_in/%.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) $(filter-out -fsanitize% -fvisibility%,$(AM_CFLAGS)) \
		-O3 -g -ffp-contract=fast -D_GNU_SOURCE $(STAND_IN_FLAGS) $(ROCM_CPPFLAGS) -MMD -MP -MF $@.d \
		-I$(srcdir)/include -c $< -o $@

# Under each name that a plugin may ask for.
$(STAND_IN): $(STAND_IN_KERNELS) $(STAND_IN_RUNTIME)
	$(AM_V_CCLD)$(CC) -shared -Wl,-Bsymbolic,-z,defs $^ -ldl -lm -o $@ && \
		for major in 6 7 8; do ln -sf $(@F) $@.$$major; done && \
		ln -sf $(@F) $(@D)/librccl.so.1

-include $(STAND_IN_KERNELS:=.d) $(STAND_IN_RUNTIME:=.d)
endif
