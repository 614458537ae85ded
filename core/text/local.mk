libcore_la_SOURCES += \
	core/text/added_tokens.c core/text/added_tokens.h \
	core/text/bpe.c core/text/bpe.h \
	core/text/buffer.c core/text/buffer.h \
	core/text/byte_level.c core/text/byte_level.h \
	core/text/chat.c core/text/chat.h \
	core/text/chat_prompt.c core/text/chat_prompt.h \
	core/text/chat_request.c \
	core/text/chat_source.c core/text/chat_source.h \
	core/text/companions.c core/text/companions.h \
	core/text/component.c core/text/component.h \
	core/text/decoder.c core/text/decoder.h \
	core/text/encode.c \
	core/text/format_json.c \
	core/text/format_merges.c \
	core/text/format_sentencepiece.c \
	core/text/formats.h \
	core/text/frame.c core/text/frame.h \
	core/text/json_text.c core/text/json_text.h \
	core/text/merge_queue.c core/text/merge_queue.h \
	core/text/message_parser.c core/text/message_parser.h \
	core/text/normalizer.c core/text/normalizer.h \
	core/text/pattern.c core/text/pattern.h \
	core/text/pipeline.c core/text/pipeline.h \
	core/text/protobuf.c core/text/protobuf.h \
	core/text/splitter.c core/text/splitter.h \
	core/text/splitter_read.c \
	core/text/stream.c \
	core/text/token_list.c core/text/token_list.h \
	core/text/tokenizer.c core/text/tokenizer.h \
	core/text/tool_call.c core/text/tool_call.h \
	core/text/unicode.c core/text/unicode.h \
	core/text/vocabulary.c core/text/vocabulary.h \
	core/text/vocabulary_json.c core/text/vocabulary_json.h
