# libevent and OpenSSL stay out of libtenon: only the program links the server.
noinst_LTLIBRARIES += libserver.la
libserver_la_LIBADD = $(LIBEVENT_LIBS)
libserver_la_SOURCES = \
	core/server/access.c core/server/access.h \
	core/server/answer.c core/server/answer.h \
	core/server/api_error.c core/server/api_error.h \
	core/server/body.c core/server/body.h \
	core/server/conversation.c core/server/conversation.h \
	core/server/dialect.c core/server/dialect.h \
	core/server/doorbell.c core/server/doorbell.h \
	core/server/endpoint.h \
	core/server/engine_thread.c core/server/engine_thread.h \
	core/server/exchange.c core/server/exchange.h \
	core/server/fields.c core/server/fields.h \
	core/server/job.c core/server/job.h \
	core/server/journal.c core/server/journal.h \
	core/server/json_writer.c core/server/json_writer.h \
	core/server/listener.c core/server/listener.h \
	core/server/metrics.c core/server/metrics.h \
	core/server/name_list.c core/server/name_list.h \
	core/server/reply.c core/server/reply.h \
	core/server/reply_chat.c \
	core/server/reply_completion.c \
	core/server/request.c core/server/request.h \
	core/server/request_chat.c \
	core/server/request_completion.c \
	core/server/request_format.c \
	core/server/request_sampling.c \
	core/server/routes.c core/server/routes.h \
	core/server/served_model.c core/server/served_model.h \
	core/server/server.c core/server/server.h \
	core/server/service.h \
	core/server/status_routes.c core/server/status_routes.h \
	core/server/timings.c core/server/timings.h \
	core/server/token_label.c core/server/token_label.h \
	core/server/token_log.c core/server/token_log.h \
	core/server/tokenizer_routes.c core/server/tokenizer_routes.h \
	core/server/tool_schema.c \
	core/server/tools.c core/server/tools.h \
	core/server/waiting_room.c core/server/waiting_room.h \
	core/server/workers.c core/server/workers.h \
	core/server/tls.h
if HAVE_TLS
libserver_la_SOURCES += core/server/tls.c
libserver_la_LIBADD += $(TLS_LIBS)
else
libserver_la_SOURCES += core/server/tls_absent.c
endif
