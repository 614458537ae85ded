/* The part "chat" through the Jinja of the part "template". */
#include "folder.h"

#include "text/chat_prompt.h"
#include "text/unicode.h"

static bool render(const jinja_template *template, const chat_request *request)
{
    tenon_error error = {""};
    /* An endless loop ends sooner than in the product. The depth, which guards the stack, is its.
     */
    jinja_run run = {.limits = {.bytes = 4 << 20, .steps = 50000, .depth = JINJA_LIMITS.depth},
                     .error = &error};
    const jinja_text prompt = chat_prompt_render(template, &run, (jinja_dict){0}, request);
    const bool has_rendered = fuzz_succeeded(run.status, &error);
    if (has_rendered) {
        PROMISE(unicode_valid_length(jinja_span(prompt)) == prompt.length);
        if (jinja_quoted(prompt))
            fuzz_touch(jinja_quoted(prompt), prompt.length);
    }
    jinja_run_free(&run);
    return has_rendered;
}

bool fuzz_template(fuzz_input input)
{
    const fuzz_input source = fuzz_part(input, "template"), chat = fuzz_part(input, "chat");
    jinja_template template;
    tenon_error error = {""};
    if (!source.bytes || !chat.bytes ||
        !fuzz_succeeded(
            jinja_compile(&template, (text_span){(const char *)source.bytes, source.size}, &error),
            &error))
        return false;

    json_object *root = NULL;
    chat_request request;
    tenon_status status = json_parse((const char *)chat.bytes, chat.size, &root, &error);
    if (status == TENON_OK)
        status = chat_request_read(root, &request, &error);
    if (status == TENON_OK)
        status = chat_request_check(&request, &error);
    const bool has_rendered = fuzz_succeeded(status, &error) && render(&template, &request);
    json_object_put(root);
    jinja_template_free(&template);
    return has_rendered;
}
