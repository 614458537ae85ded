#ifndef TENON_BASE_CLOCK_H
#define TENON_BASE_CLOCK_H

/* Monotonic, from an arbitrary start. */
double clock_seconds(void);

#endif
