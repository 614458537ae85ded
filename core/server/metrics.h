/* The page of /metrics, in Prometheus's text format. */
#ifndef TENON_SERVER_METRICS_H
#define TENON_SERVER_METRICS_H

#include "server/service.h"

void metrics_write(FILE *text, const service *source);

#endif
