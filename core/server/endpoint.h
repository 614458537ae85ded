/* What tells one POST route from another. Reading runs on a worker. */
#ifndef TENON_SERVER_ENDPOINT_H
#define TENON_SERVER_ENDPOINT_H

#include "server/answer.h"

/* Reads all of the body, up to fields_finish. */
typedef void request_reader(api_request *request, fields *body, const served_model *model);
/* Writes the members of one object of "choices" that hold what was generated. */
typedef void piece_writer(json_writer *out, const answer *whole, const piece *part);

typedef struct endpoint {
    /* Either it answers without the engine, */
    void (*answer)(json_writer *out, fields *body, const served_model *model);

    /* or it generates. */
    request_reader *read;
    piece_writer *write;
    const char *id_prefix, *object, *chunk_object;
} endpoint;

request_reader request_read_completion, request_read_chat;
piece_writer reply_write_completion, reply_write_chat;

#endif
