/* Runs a workload without a fault, and then with one at each chance in turn. Prints a line for each
 * run, with tabs between: the call that failed, the status, the digest, how many objects and
 * completions were left, and the error or else the complaint. */
#include "faults/fault.h"
#include "faults/workload.h"
#include "wrapper/tables.h"

#include "base/error.h"

#include <inttypes.h>
#include <string.h>

planned_fault allocation_fault;
bool allocation_fault_spares_threads;

static const struct {
    const char *name;
    workload *run;
} workloads[] = {
    {"generate", workload_generate},
    {"conform", workload_conform},
    {"serve", workload_serve},
};

typedef struct sweep {
    workload *run;
    const char *ini;
    planned_fault *fault;
    tenon_status status;
} sweep;

/* Returns whether the fault struck. */
static bool run_once(const sweep *self, int chance)
{
    planned_fault *fault = self->fault;
    workload_result result = {0};
    tenon_error error = {""};
    *fault = (planned_fault){.countdown = chance, .status = self->status};
    const tenon_status status = self->run(self->ini, &result, &error);
    fault->countdown = 0;

    char *sentence = status == TENON_OK ? result.complaint.message : error.message;
    for (char *space = sentence; (space = strpbrk(space, "\t\n"));)
        *space = ' ';
    printf("%s\t%u\t%" PRIu64 "\t%d\t%u\t%s\n", fault->victim ? fault->victim : "",
           (unsigned)status, result.digest, fault->live_object_count, result.open_count, sentence);
    fflush(stdout);
    return fault->victim != NULL;
}

static sweep choose(const char *workload_name, const char *fault_name, const char *ini)
{
    sweep self = {.ini = ini, .status = TENON_ERROR_NO_MEMORY};
    for (size_t i = 0; i < ARRAY_LENGTH(workloads); i++)
        if (strcmp(workloads[i].name, workload_name) == 0)
            self.run = workloads[i].run;
    if (strcmp(fault_name, "device") == 0)
        self.status = TENON_ERROR_DEVICE;
    if (strcmp(fault_name, "host-memory") == 0)
        self.fault = &allocation_fault;
    else if (self.status == TENON_ERROR_DEVICE || strcmp(fault_name, "device-memory") == 0)
        self.fault = wrapper_find_symbol("tests/faults/.libs/failing.so", "call_fault");
    return self;
}

int main(int argc, char **argv)
{
    const sweep self = argc == 4 ? choose(argv[1], argv[2], argv[3]) : (sweep){0};
    if (!self.run || !self.fault) {
        fputs("usage: sweep generate|conform|serve device|device-memory|host-memory INI\n", stderr);
        return 2;
    }
    /* `generate` covers the engine's thread, without waiting for the server's tick each time. */
    allocation_fault_spares_threads = self.run == workload_serve;
    run_once(&self, 0);
    for (int chance = 1; run_once(&self, chance); chance++)
        continue;
    return 0;
}
