libcore_la_SOURCES += core/checkpoint/hub.c core/checkpoint/hub.h
