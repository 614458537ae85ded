libcore_la_SOURCES += \
	core/text/jinja/access.c core/text/jinja/access.h \
	core/text/jinja/arithmetic.c core/text/jinja/arithmetic.h \
	core/text/jinja/builtin.c core/text/jinja/builtin.h \
	core/text/jinja/collection_methods.c \
	core/text/jinja/compare.c core/text/jinja/compare.h \
	core/text/jinja/evaluate.c core/text/jinja/evaluate.h \
	core/text/jinja/execute.c \
	core/text/jinja/globals.c \
	core/text/jinja/jinja.c core/text/jinja/jinja.h \
	core/text/jinja/json.c core/text/jinja/json.h \
	core/text/jinja/letter_case.c core/text/jinja/letter_case.h \
	core/text/jinja/lexer.c core/text/jinja/lexer.h \
	core/text/jinja/loop.c core/text/jinja/loop.h \
	core/text/jinja/number.c core/text/jinja/number.h \
	core/text/jinja/parse_expression.c \
	core/text/jinja/parse_statement.c \
	core/text/jinja/parser.c core/text/jinja/parser.h \
	core/text/jinja/print.c core/text/jinja/print.h \
	core/text/jinja/run.c core/text/jinja/run.h \
	core/text/jinja/scalar_filters.c \
	core/text/jinja/scope.c core/text/jinja/scope.h \
	core/text/jinja/sequence_filters.c \
	core/text/jinja/string_literal.c core/text/jinja/string_literal.h \
	core/text/jinja/string_methods.c core/text/jinja/string_methods.h \
	core/text/jinja/syntax.h \
	core/text/jinja/tests.c \
	core/text/jinja/text.c core/text/jinja/text.h \
	core/text/jinja/value.c core/text/jinja/value.h
