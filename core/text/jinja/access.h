/* Reaching into a value, as Jinja2's sandbox does. What is not there is undefined. */
#ifndef TENON_JINJA_ACCESS_H
#define TENON_JINJA_ACCESS_H

#include "text/jinja/value.h"

/* value.name prefers a method to a dict's entry, and value[key] the entry to the method. */
jinja_value jinja_attribute(jinja_run *run, jinja_value value, jinja_text name);
jinja_value jinja_item(jinja_run *run, jinja_value value, jinja_value key);
/* A filter's `attribute`: a key, or several between dots. None is the value itself. */
jinja_value jinja_follow(jinja_run *run, jinja_value value, jinja_value path);
/* Each bound is an integer or none. */
jinja_value jinja_slice(jinja_run *run, jinja_value value, jinja_value start, jinja_value stop,
                        jinja_value step);

#endif
