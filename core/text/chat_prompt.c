#include "text/chat_prompt.h"

#include "text/jinja/json.h"

/* Follows the final message through the template. Its space shows whether that trims. */
#define END_MARK "END_OF_THE_FINAL_MESSAGE"

/* NULL unless `owner` is a dict with that key. */
static jinja_value *field_of(jinja_run *run, jinja_value owner, const char *key)
{
    return owner.kind == JINJA_DICT ? jinja_lookup(run, owner.dict, jinja_word(run, key)) : NULL;
}

/* Templates spell tokens from roles, as in '<|' + role + '|>'. Only the usual roles may. */
static void trust_roles(jinja_run *run, jinja_list messages)
{
    static const char *const roles[] = {"system", "developer", "user",    "assistant",
                                        "tool",   "function",  "ipython", "model"};
    for (size_t i = 0; i < messages.count; i++) {
        jinja_value *role = field_of(run, jinja_at(messages, i), "role");
        for (size_t j = 0; role && role->kind == JINJA_STRING && j < ARRAY_LENGTH(roles); j++)
            if (jinja_text_is(role->text, roles[j]))
                *role = jinja_word(run, roles[j]);
    }
}

/* Appends the mark to the last message's content, or to the last of its parts that has text.
 * Returns that text as it was. */
static jinja_text mark_final_text(jinja_run *run, jinja_list messages)
{
    jinja_value *text = field_of(run, jinja_at(messages, messages.count - 1), "content");
    if (text && text->kind == JINJA_LIST) {
        const jinja_list parts = text->list;
        text = NULL;
        for (size_t i = parts.count; i > 0 && !text; i--)
            text = field_of(run, jinja_at(parts, i - 1), "text");
    }
    if (!text || text->kind != JINJA_STRING) {
        jinja_fail(run, "continue_final_message needs text in the last message's content");
        return (jinja_text){0};
    }
    const jinja_text original = text->text;
    jinja_append_own(run, &text->text, END_MARK " ");
    return original;
}

static jinja_text cut_at_mark(jinja_run *run, jinja_text prompt, jinja_text final_text)
{
    const text_span solid = jinja_span(jinja_strip(run, final_text, JINJA_BOTH_SIDES, NULL));
    const size_t at = jinja_find_last(run, prompt, span_of(END_MARK));
    if (at == SIZE_MAX || jinja_find(run, prompt, 0, solid) == SIZE_MAX) {
        jinja_fail(run, "it drops or rewrites the last message: turn continue_final_message off");
        return prompt;
    }
    const jinja_text before = jinja_cut(prompt, 0, at),
                     after = jinja_cut(prompt, at, prompt.length);
    return span_starts_with(jinja_span(after), span_of(END_MARK " "))
               ? before
               : jinja_strip(run, before, JINJA_RIGHT, NULL);
}

jinja_text chat_prompt_render(const jinja_template *template, jinja_run *run, jinja_dict variables,
                              const chat_request *request)
{
    const jinja_value messages = jinja_from_json(run, request->messages);
    const jinja_value extras = jinja_from_json(run, request->variables);
    jinja_store(run, &variables, jinja_word(run, "messages"), messages);
    jinja_store(run, &variables, jinja_word(run, "tools"), jinja_from_json(run, request->tools));
    jinja_store(run, &variables, jinja_word(run, "documents"), JINJA_NONE_VALUE);
    jinja_store(run, &variables, jinja_word(run, "add_generation_prompt"),
                jinja_boolean(request->add_generation_prompt));
    for (size_t i = 0; extras.kind == JINJA_DICT && i < extras.dict->values.count; i++)
        jinja_store(run, &variables, jinja_at(extras.dict->keys, i),
                    jinja_at(extras.dict->values, i));
    if (run->status != TENON_OK)
        return (jinja_text){0};

    trust_roles(run, messages.list);
    if (!request->continue_final_message)
        return jinja_render(template, run, variables);
    const jinja_text final_text = mark_final_text(run, messages.list);
    return cut_at_mark(run, jinja_render(template, run, variables), final_text);
}
