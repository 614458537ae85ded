#include "text/chat.h"
#include "text/json_text.h"

#include <json_object_iterator.h>
#include <string.h>

static const char *const members[] = {"messages", "tools", "chat_template_kwargs",
                                      "add_generation_prompt", "continue_final_message"};

static bool is_member(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(members); i++)
        if (strcmp(name, members[i]) == 0)
            return true;
    return false;
}

tenon_status chat_request_read(const json_object *root, chat_request *request, tenon_error *error)
{
    const struct json_object_iterator end = json_object_iter_end(root);
    for (struct json_object_iterator entry = json_object_iter_begin((json_object *)root);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry))
        if (!is_member(json_object_iter_peek_name(&entry)))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "a chat has no \"%s\": put the template's own variables inside "
                              "\"chat_template_kwargs\"",
                              json_object_iter_peek_name(&entry));

    *request = (chat_request){
        .messages = json_member(root, "messages"),
        .tools = json_member(root, "tools"),
        .variables = json_member(root, "chat_template_kwargs"),
    };
    TENON_TRY(
        json_read_bool(root, "continue_final_message", &request->continue_final_message, error));
    request->add_generation_prompt = !request->continue_final_message;
    return json_read_bool(root, "add_generation_prompt", &request->add_generation_prompt, error);
}

static bool is_array_of_objects(const json_object *array)
{
    for (size_t i = 0; i < json_length(array); i++)
        if (!json_object_is_type(json_object_array_get_idx(array, i), json_type_object))
            return false;
    return json_object_is_type(array, json_type_array);
}

tenon_status chat_request_check(const chat_request *request, tenon_error *error)
{
    if (json_length(request->messages) == 0 || !is_array_of_objects(request->messages))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"messages\" must be an array of one or more objects");
    if (request->tools && !is_array_of_objects(request->tools))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"tools\" must be an array of objects");
    if (request->variables && !json_object_is_type(request->variables, json_type_object))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"chat_template_kwargs\" must be an object");
    for (size_t i = 0; i < ARRAY_LENGTH(members); i++)
        if (json_object_object_get_ex(request->variables, members[i], NULL))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "\"%s\" belongs beside \"chat_template_kwargs\", not inside it",
                              members[i]);
    if (request->add_generation_prompt && request->continue_final_message)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "continue_final_message ends the prompt inside the last message: turn "
                          "add_generation_prompt off");
    return TENON_OK;
}
