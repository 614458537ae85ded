#include "text/token_list.h"

#include "text/buffer.h"

#include <stdlib.h>

tenon_status token_list_append(token_list *list, const uint32_t *ids, size_t count,
                               tenon_error *error)
{
    uint32_t *grown = array_grow(list->ids, &list->capacity, list->count + count, sizeof *grown);
    if (!grown)
        return FAIL_NO_MEMORY(error, "token ids");
    list->ids = grown;
    for (size_t i = 0; i < count; i++)
        grown[list->count++] = ids[i];
    return TENON_OK;
}

void token_list_free(token_list *list)
{
    free(list->ids);
    *list = (token_list){0};
}
