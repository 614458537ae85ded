/* Which request goes where, and what it must have to get there. */
#ifndef TENON_SERVER_ROUTES_H
#define TENON_SERVER_ROUTES_H

#include "server/service.h"

/* Takes over the exchange. */
void routes_dispatch(service *owner, exchange *client);

#endif
