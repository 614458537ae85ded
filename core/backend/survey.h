/* The ways in which a node could run a model: each plugin with each device, judged and ranked. */
#ifndef TENON_BACKEND_SURVEY_H
#define TENON_BACKEND_SURVEY_H

#include "backend/backend.h"
#include "backend/plugin_set.h"

enum {
    DEVICE_LABEL_SIZE = 48,
};

/* The setting that rules out what a plugin accepts. */
typedef enum candidate_veto {
    VETO_NONE,
    VETO_DEVICE,
    VETO_EMULATION,
    VETO_FALLBACK,
} candidate_veto;

typedef struct backend_candidate {
    const loaded_plugin *plugin;
    int preference;  /* the plugin's place in `backend`; 0 for auto */
    bool has_device; /* without one, the verdict only says why the plugin found none */
    tenon_device_info device;
    tenon_requirements requirements; /* in exact types */
    tenon_verdict verdict;
    bool has_failed; /* `supports` did, and the verdict says how */
    candidate_veto veto;
} backend_candidate;

typedef struct survey_args {
    const tenon_settings *settings;
    const plugin_set *plugins;
    const tenon_requirements *needs;   /* as for backend_open */
    key_offsets_test *has_key_offsets; /* or NULL */
    text_list assumed_devices;         /* KIND:ARCHITECTURE, in place of this node's accelerators */
    const char *pci_folder;            /* NULL: the system's */
} survey_args;

typedef struct backend_survey {
    survey_args args;
    backend_candidate *candidates;
    size_t count;
    char
        driverless_device[128]; /* an accelerator on the PCI bus of a node with no plugin for any */
    const backend_candidate *choice; /* NULL if nothing can run */
} backend_survey;

/* Borrows what the arguments point to. Finding that nothing can run is no failure. */
tenon_status survey_run(const survey_args *args, backend_survey *survey, tenon_error *error);
void survey_free(backend_survey *survey);

/* With a choice, logs what its user should know. With none, fails with every reason. */
tenon_status survey_conclude(const backend_survey *survey, tenon_error *error);

/* The steps of survey_run: lists the candidates, and asks the plugin about one. */
tenon_status survey_probe(backend_survey *survey, tenon_error *error);
void survey_judge(const backend_survey *survey, backend_candidate *candidate);

/* Finds up to `wanted` devices like the candidate's, from its own on, and counts them. A host
 * serves any number of ranks. `devices` may be NULL. */
uint32_t survey_find_ranks(const backend_survey *survey, const backend_candidate *candidate,
                           uint32_t wanted, tenon_device_info *devices);

bool survey_is_automatic(const backend_survey *survey);
/* The plugin's place in `backend`, or NOT_LISTED. */
int survey_preference(const backend_survey *survey, const loaded_plugin *plugin);
bool survey_is_pinned(const backend_survey *survey);
bool survey_pin_allows(const backend_survey *survey, const tenon_device_info *device);
/* Whether this is the host, which nobody asked for, beside an accelerator. */
bool survey_is_fallback(const backend_survey *survey, const backend_candidate *candidate);

/* Whether this candidate has a device that no earlier one has. */
bool survey_is_new_device(const backend_survey *survey, size_t index);

/* "cuda:0", as the `device` setting takes it. */
void device_label(const tenon_device_info *device, char label[DEVICE_LABEL_SIZE]);
const char *support_name(tenon_support support);
/* NULL for VETO_NONE. */
const char *veto_reason(candidate_veto veto);

#endif
