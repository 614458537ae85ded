libcore_la_SOURCES += \
	core/text/grammar/automaton.c core/text/grammar/automaton.h \
	core/text/grammar/grammar.c core/text/grammar/grammar.h \
	core/text/grammar/json_syntax.c core/text/grammar/json_syntax.h \
	core/text/grammar/keywords.c core/text/grammar/keywords.h \
	core/text/grammar/matcher.c core/text/grammar/matcher.h \
	core/text/grammar/schema.c core/text/grammar/schema.h \
	core/text/grammar/schema_cache.c core/text/grammar/schema_cache.h \
	core/text/grammar/token_index.c core/text/grammar/token_index.h
