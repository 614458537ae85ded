#ifndef TENON_JINJA_STRING_LITERAL_H
#define TENON_JINJA_STRING_LITERAL_H

#include "text/jinja/text.h"

/* Reads Python's escapes in what stands between a literal's quotes. Runs may share the result. */
jinja_text jinja_unescape(jinja_run *run, jinja_text spelling);

#endif
