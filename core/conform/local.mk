libcore_la_SOURCES += \
	core/conform/activation.c core/conform/activation.h \
	core/conform/attention.c \
	core/conform/batch.c core/conform/batch.h \
	core/conform/cache.c core/conform/cache.h \
	core/conform/cache_check.c \
	core/conform/cases.h \
	core/conform/cases_attention.c \
	core/conform/cases_cache.c \
	core/conform/cases_device.c \
	core/conform/cases_gemm.c \
	core/conform/cases_step.c \
	core/conform/cases_sweep.c \
	core/conform/cases_token.c \
	core/conform/combination.c core/conform/combination.h \
	core/conform/conform.c core/conform/conform.h \
	core/conform/expected.c core/conform/expected.h \
	core/conform/judge.c core/conform/judge.h \
	core/conform/model.c core/conform/model.h \
	core/conform/operations.h \
	core/conform/palette.c core/conform/palette.h \
	core/conform/product_check.c core/conform/product_check.h \
	core/conform/product_reference.c \
	core/conform/products.c \
	core/conform/reference.c core/conform/reference.h \
	core/conform/sampled_row.c core/conform/sampled_row.h \
	core/conform/sampler.c core/conform/sampler.h \
	core/conform/start_check.c core/conform/start_check.h \
	core/conform/sweep.h \
	core/conform/trial.c core/conform/trial.h \
	core/conform/weight.c core/conform/weight.h
