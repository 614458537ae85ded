/* An --output that appears whole or not at all. It is written in a folder beside its target,
 * TARGET.incomplete-XXXXXX, and then renamed. A process has one draft at a time. */
#ifndef TENON_CLI_SCALES_DRAFT_H
#define TENON_CLI_SCALES_DRAFT_H

#include "base/file.h"

typedef struct draft {
    char target[PATH_MAX]; /* with links resolved */
    char folder[PATH_MAX]; /* empty until it is begun */
    FILE *stream;          /* the one open file, or NULL */
} draft;

/* Checks that `output`, which may be NULL, could be written, and changes nothing. */
tenon_status draft_plan(const char *output, draft *self, tenon_error *error);
/* Checks that a folder could take the place of the target, and that nothing would be lost. */
tenon_status draft_check_vacant(const draft *self, tenon_error *error);

/* From here to draft_end, SIGINT, SIGTERM and SIGHUP only make draft_check fail. */
tenon_status draft_begin(draft *self, tenon_error *error);
/* Removes what was not published, and then lets a signal that came meanwhile end the process. */
void draft_end(draft *self);

/* The draft owns the stream, and answers for its errors. A name may be NEW_FOLDER/FILE. */
tenon_status draft_open_file(draft *self, const char *name, FILE **stream, tenon_error *error);
tenon_status draft_close_file(draft *self, tenon_error *error);
/* Fails once a write has, or a signal has come. Long work calls it now and then. */
tenon_status draft_check(const draft *self, tenon_error *error);

/* One of its files takes the place of a target file, or the whole draft that of an empty folder. */
tenon_status draft_publish_file(draft *self, const char *name, tenon_error *error);
tenon_status draft_publish_folder(draft *self, tenon_error *error);

#endif
