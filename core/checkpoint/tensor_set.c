#include "checkpoint/tensor_set.h"

#include "checkpoint/safetensors.h"
#include "checkpoint/torch_file.h"

#include <dirent.h>
#include <fnmatch.h>
#include <json_object_iterator.h>
#include <stdlib.h>
#include <string.h>

typedef struct container {
    load_format format;
    const char *single_file, *index_file;
} container;

/* In order of preference. */
static const container containers[] = {
    {LOAD_FORMAT_SAFETENSORS, "model.safetensors", "model.safetensors.index.json"},
    {LOAD_FORMAT_PT, "pytorch_model.bin", "pytorch_model.bin.index.json"},
};

typedef struct shard {
    char name[NAME_MAX + 1];
    safetensors_file safetensors;
    torch_file torch;
    const tensor *tensors; /* of whichever is open */
    size_t tensor_count;
} shard;

typedef struct entry {
    const char *name;
    const tensor *tensor;
    const shard *shard;
    bool claimed;
} entry;

struct tensor_set {
    const container *container;
    shard *shards;
    size_t shard_count;
    entry *entries; /* sorted by name */
    size_t entry_count;
    size_t leftover_cursor; /* all entries before it are claimed */
};

static bool folder_has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    tenon_error ignored;
    return path_join(path, folder, name, &ignored) == TENON_OK && path_is_present(path);
}

static tenon_status add_shard(tensor_set *set, const char *folder, const char *name,
                              tenon_error *error)
{
    for (size_t i = 0; i < set->shard_count; i++)
        if (strcmp(set->shards[i].name, name) == 0)
            return TENON_OK;
    if (!folder_has(folder, name))
        return TENON_FAIL(error, TENON_ERROR_IO, "%s lacks %s, which %s lists; finish the download",
                          folder, name, set->container->index_file);

    shard *grown = realloc(set->shards, (set->shard_count + 1) * sizeof *grown);
    if (!grown)
        return FAIL_NO_MEMORY(error, "the list of weight files");
    set->shards = grown;
    shard *added = &grown[set->shard_count];
    *added = (shard){0};
    snprintf(added->name, sizeof added->name, "%s", name);

    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, name, error));
    if (set->container->format == LOAD_FORMAT_PT) {
        TENON_TRY(torch_file_open(path, &added->torch, error));
        added->tensors = added->torch.tensors;
        added->tensor_count = added->torch.tensor_count;
    } else {
        TENON_TRY(safetensors_open(path, &added->safetensors, error));
        added->tensors = added->safetensors.tensors;
        added->tensor_count = added->safetensors.tensor_count;
    }
    set->shard_count++;
    return TENON_OK;
}

static tenon_status add_listed_shards(tensor_set *set, const char *folder, json_object *weight_map,
                                      tenon_error *error)
{
    if (!json_object_is_type(weight_map, json_type_object))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%s/%s has no \"weight_map\"; download it again", folder,
                          set->container->index_file);

    const struct json_object_iterator end = json_object_iter_end(weight_map);
    for (struct json_object_iterator item = json_object_iter_begin(weight_map);
         !json_object_iter_equal(&item, &end); json_object_iter_next(&item)) {
        json_object *name = json_object_iter_peek_value(&item);
        /* A downloaded index must not lead outside its folder. */
        if (!json_object_is_type(name, json_type_string) ||
            strchr(json_object_get_string(name), '/'))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "%s/%s must give %.200s the name of a file beside it", folder,
                              set->container->index_file, json_object_iter_peek_name(&item));
        TENON_TRY(add_shard(set, folder, json_object_get_string(name), error));
    }
    return TENON_OK;
}

static tenon_status open_index(tensor_set *set, const char *folder, tenon_error *error)
{
    char path[PATH_MAX];
    json_object *index = NULL;
    TENON_TRY(path_join(path, folder, set->container->index_file, error));
    TENON_TRY(json_load(path, &index, error));
    const tenon_status status =
        add_listed_shards(set, folder, json_member(index, "weight_map"), error);
    json_object_put(index);
    return status;
}

/* AutoGPTQ named the file after its settings, as in gptq_model-4bit-128g.safetensors. */
static bool find_only_safetensors(const char *folder, char name[NAME_MAX + 1])
{
    size_t count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *next; listing && (next = readdir(listing));) {
        if (fnmatch("*.safetensors", next->d_name, FNM_PERIOD) == 0) {
            snprintf(name, NAME_MAX + 1, "%s", next->d_name);
            count++;
        }
    }
    if (listing)
        closedir(listing);
    return count == 1 && fnmatch("*-of-*", name, 0) != 0 && folder_has(folder, name);
}

static tenon_status open_shards(tensor_set *set, const char *folder, load_format format,
                                tenon_error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(containers); i++) {
        set->container = &containers[i];
        if (format != LOAD_FORMAT_AUTO && format != containers[i].format)
            continue;
        if (folder_has(folder, containers[i].single_file))
            return add_shard(set, folder, containers[i].single_file, error);
        if (folder_has(folder, containers[i].index_file))
            return open_index(set, folder, error);
    }
    char name[NAME_MAX + 1];
    set->container = &containers[format == LOAD_FORMAT_PT];
    if (format != LOAD_FORMAT_PT && find_only_safetensors(folder, name))
        return add_shard(set, folder, name, error);
    return TENON_FAIL(error, TENON_ERROR_IO,
                      "%s has neither %s nor %s%s; download the weights, or use --load-format "
                      "dummy for random ones",
                      folder, set->container->single_file, set->container->index_file,
                      format == LOAD_FORMAT_AUTO ? ", and no pytorch_model*.bin"
                                                 : ", which load_format asks for");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const entry *)left)->name, ((const entry *)right)->name);
}

static tenon_status list_entries(tensor_set *set, const char *folder, tenon_error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < set->shard_count; i++)
        count += set->shards[i].tensor_count;
    set->entries = calloc(count + 1, sizeof(entry));
    if (!set->entries)
        return FAIL_NO_MEMORY(error, "the list of tensors");

    for (size_t i = 0; i < set->shard_count; i++) {
        const shard *owner = &set->shards[i];
        for (size_t t = 0; t < owner->tensor_count; t++) {
            const tensor *next = &owner->tensors[t];
            set->entries[set->entry_count++] =
                (entry){.name = next->name, .tensor = next, .shard = owner};
        }
    }
    qsort(set->entries, count, sizeof(entry), compare_names);

    for (size_t i = 1; i < count; i++) {
        const entry *first = &set->entries[i - 1], *second = &set->entries[i];
        if (compare_names(first, second) == 0)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "%s: tensor %.200s is in both %s and %s; the shards come from "
                              "different exports, so download them again",
                              folder, first->name, first->shard->name, second->shard->name);
    }
    return TENON_OK;
}

tenon_status tensor_set_open(const char *folder, load_format format, tensor_set **set,
                             tenon_error *error)
{
    *set = calloc(1, sizeof **set);
    if (!*set)
        return FAIL_NO_MEMORY(error, "the list of tensors");
    tenon_status status = open_shards(*set, folder, format, error);
    if (status == TENON_OK)
        status = list_entries(*set, folder, error);
    if (status != TENON_OK) {
        tensor_set_close(*set);
        *set = NULL;
    }
    return status;
}

void tensor_set_close(tensor_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->shard_count; i++) {
        safetensors_close(&set->shards[i].safetensors);
        torch_file_close(&set->shards[i].torch);
    }
    free(set->shards);
    free(set->entries);
    free(set);
}

const tensor *tensor_set_claim(tensor_set *set, const char *name)
{
    const entry key = {.name = name};
    entry *found = bsearch(&key, set->entries, set->entry_count, sizeof key, compare_names);
    if (!found)
        return NULL;
    found->claimed = true;
    return found->tensor;
}

const tensor *tensor_set_claim_leftover(tensor_set *set)
{
    while (set->leftover_cursor < set->entry_count) {
        const entry *next = &set->entries[set->leftover_cursor++];
        if (!next->claimed)
            return next->tensor;
    }
    return NULL;
}
