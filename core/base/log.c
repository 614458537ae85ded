#include "base/log.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    LINE_BYTES = 2048,
    ESCAPE_BYTES = 4, /* \xNN */
};

static pthread_mutex_t sink_lock = PTHREAD_MUTEX_INITIALIZER;
static log_sink *current_sink;
static void *current_context;
static _Atomic tenon_log_level threshold = TENON_LOG_INFO;

void log_set_level(tenon_log_level level)
{
    threshold = level;
}

void log_set_sink(log_sink *sink, void *context)
{
    pthread_mutex_lock(&sink_lock);
    current_sink = sink;
    current_context = context;
    pthread_mutex_unlock(&sink_lock);
}

static void escape_controls(const char *text, char *escaped)
{
    for (; *text; text++) {
        const unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7F)
            escaped += snprintf(escaped, ESCAPE_BYTES + 1, "\\x%02x", byte);
        else
            *escaped++ = *text;
    }
    *escaped = '\0';
}

static const char *level_label(tenon_log_level level)
{
    switch (level) {
    case TENON_LOG_ERROR:
        return "error: ";
    case TENON_LOG_WARNING:
        return "warning: ";
    case TENON_LOG_NOTICE:
        return "notice: ";
    default:
        return "";
    }
}

void log_write(tenon_log_level level, const char *format, ...)
{
    if (level > threshold)
        return;

    char text[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char line[LINE_BYTES * ESCAPE_BYTES];
    escape_controls(text, line);

    pthread_mutex_lock(&sink_lock);
    if (current_sink)
        current_sink(current_context, level, line);
    else
        fprintf(stderr, "tenon: %s%s\n", level_label(level), line);
    pthread_mutex_unlock(&sink_lock);
}
