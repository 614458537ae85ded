/* HTTP requests to the hub at HF_ENDPOINT, with the user's token. */
#ifndef TENON_CLI_PULL_DOWNLOAD_H
#define TENON_CLI_PULL_DOWNLOAD_H

#include "text/buffer.h"

enum {
    URL_BYTES = 4096,
};

typedef struct hub_client hub_client;

tenon_status hub_client_open(hub_client **opened, tenon_error *error);
void hub_client_close(hub_client *self); /* takes NULL */

/* ENDPOINT/PREFIX/LAST, with `last` escaped as one segment. */
tenon_status hub_client_url(hub_client *self, char url[URL_BYTES], const char *prefix,
                            const char *last, tenon_error *error);

typedef struct download {
    const char *url;
    uint64_t offset; /* of the next byte that is wanted; it advances */
    tenon_status (*take)(void *context, uint64_t offset, text_span bytes, tenon_error *error);
    void *context;
    char next_query[URL_BYTES]; /* set to the "?..." of the next page, if the reply has one */
} download;

/* Hands over each byte from `offset` on exactly once, reconnecting if the transfer breaks. */
tenon_status download_run(hub_client *client, download *job, tenon_error *error);

#endif
