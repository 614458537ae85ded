#include "checkpoint/stored_module.h"

#include <string.h>

enum {
    NAME_CAPACITY = MODULE_NAME_CAPACITY + 32,
};

/* A fused tensor is a parameter rather than a module, so its name has no ".weight". */
static void tensor_name(const stored_module *self, const char *suffix, char name[NAME_CAPACITY])
{
    static const char weight[] = "weight";
    if (!self->is_fused)
        snprintf(name, NAME_CAPACITY, "%s.%s", self->name, suffix);
    else if (strncmp(suffix, weight, strlen(weight)) == 0)
        snprintf(name, NAME_CAPACITY, "%s%s", self->name, suffix + strlen(weight));
    else
        snprintf(name, NAME_CAPACITY, "%s_%s", self->name, suffix);
}

/* A tensor of an unexpected shape stays whole, for the caller to refuse. */
static tensor expert_share(tensor whole, const fused_place *place)
{
    if (whole.rank == 0 || whole.shape[0] != place->expert_count)
        return whole;
    tensor share = whole;
    share.rank--;
    memcpy(share.shape, whole.shape + 1, share.rank * sizeof *share.shape);
    share.bytes /= place->expert_count;
    share.data += place->expert * share.bytes;
    if (share.rank > 0 && share.shape[0] % place->part_count == 0) {
        share.shape[0] /= place->part_count;
        share.bytes /= place->part_count;
        share.data += place->part * share.bytes;
    }
    return share;
}

tensor stored_module_claim(const stored_module *self, const char *suffix)
{
    char name[NAME_CAPACITY];
    tensor_name(self, suffix, name);
    const tensor *found = tensor_set_claim(self->tensors, name);
    if (!found)
        return (tensor){0};
    return self->is_fused ? expert_share(*found, &self->module->fused) : *found;
}

static bool has_weight(const stored_module *self)
{
    static const char *const suffixes[] = {"weight", "qweight", "weight_packed"};
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
        if (stored_module_claim(self, suffixes[i]).data)
            return true;
    return false;
}

stored_module stored_module_locate(tensor_set *tensors, const checkpoint_module *module,
                                   const quantization_config *quantization)
{
    /* A model saved without its head lacks the first word of every name. */
    const char *dot = strchr(module->name, '.');
    const char *const names[] = {module->name, module->other_name, dot ? dot + 1 : NULL,
                                 module->fused.name, module->tied_name};
    stored_module self = {.tensors = tensors, .module = module, .quantization = quantization};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        stored_module candidate = self;
        candidate.name = names[i];
        candidate.is_fused = names[i] == module->fused.name;
        if (names[i] && *names[i] && has_weight(&candidate))
            return candidate;
    }
    self.name = module->name;
    return self;
}

tenon_status stored_module_need(const stored_module *self, const char *suffix, const char *type,
                                tensor *found, tenon_error *error)
{
    *found = stored_module_claim(self, suffix);
    if (!found->data) {
        char name[NAME_CAPACITY];
        tensor_name(self, suffix, name);
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s is missing; check that the download is whole, and that "
                          "config.json belongs to these weights",
                          name);
    }
    if (!tensor_has_type(found, type))
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "tensor %s has the type %s, but config.json implies %s; use the "
                          "config.json that belongs to these weights",
                          found->name, found->type_name, type ? type : "F32, F16 or BF16");
    return TENON_OK;
}

tenon_status stored_module_claim_zeros(const stored_module *self, const char *suffix,
                                       tenon_error *error)
{
    const tensor found = stored_module_claim(self, suffix);
    for (uint64_t i = 0; i < found.bytes; i++)
        if (found.data[i])
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "tensor %s has no place in the model that config.json describes, and "
                              "is not zero; use the config.json that belongs to these weights",
                              found.name);
    return TENON_OK;
}
