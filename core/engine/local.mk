pkginclude_HEADERS += include/tenon/tenon.h

libcore_la_SOURCES += \
	core/engine/block_manager.c core/engine/block_manager.h \
	core/engine/block_pool.c core/engine/block_pool.h \
	core/engine/capacity.c core/engine/capacity.h \
	core/engine/completion.c core/engine/completion.h \
	core/engine/description.c core/engine/description.h \
	core/engine/engine.c core/engine/engine.h \
	core/engine/forecast.c core/engine/forecast.h \
	core/engine/graph_check.c core/engine/graph_check.h \
	core/engine/graphs.c core/engine/graphs.h \
	core/engine/library.c \
	core/engine/open.c \
	core/engine/placement.c core/engine/placement.h \
	core/engine/prefix_cache.c core/engine/prefix_cache.h \
	core/engine/request.c core/engine/request.h \
	core/engine/request_check.c core/engine/request_check.h \
	core/engine/runner.c core/engine/runner.h \
	core/engine/saturation.c core/engine/saturation.h \
	core/engine/scheduler.c core/engine/scheduler.h \
	core/engine/sequence.c core/engine/sequence.h \
	core/engine/stop_text.c core/engine/stop_text.h \
	core/engine/swap_space.c core/engine/swap_space.h \
	core/engine/token_mask.h \
	core/engine/tokenize.c
