/* The process's log: standard error, unless an embedding program takes it over. */
#ifndef TENON_BASE_LOG_H
#define TENON_BASE_LOG_H

#include <tenon/backend.h>

typedef void log_sink(void *context, tenon_log_level level, const char *line);

void log_set_level(tenon_log_level level);
/* NULL restores standard error. The sink is called by one thread at a time. */
void log_set_sink(log_sink *sink, void *context);

/* Writes one line. Control characters are escaped, so quoted input cannot forge another. */
__attribute__((format(printf, 2, 3))) void log_write(tenon_log_level level, const char *format,
                                                     ...);

#endif
