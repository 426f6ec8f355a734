#include "runtime/answers.h"

#include "runtime/profile.h"

static bool field_is_constant(void *context, uint32_t field, value *constant)
{
    /* What a dynamic function captured never changes, and its code serves no other object. */
    const struct method *method = context;
    if (!method->object || !is_integer(method->object->fields[field]))
        return false;
    *constant = method->object->fields[field];
    return true;
}

static bool class_is_final(void *context, uint32_t class_id)
{
    (void)context;
    return !program.classes[class_id].has_subclass;
}

static bool class_is(void *context, uint32_t class_id, uint32_t ancestor)
{
    (void)context;
    return class_descends_from(&program.classes[class_id], &program.classes[ancestor]);
}

/* Each dynamic function has code of its own, so its class does not say where a call goes. */
static bool find_method(void *context, uint32_t class_id, uint32_t selector, uint32_t *function)
{
    (void)context;
    const struct class_info *class_info = &program.classes[class_id];
    const struct function *method = class_info->is_function ? NULL : class_find_method(class_info, selector);
    if (method)
        *function = function_id(method);
    return method != NULL;
}

static struct body function_body(void *context, uint32_t function)
{
    (void)context;
    return program.functions[function].body;
}

static struct site_profile site_profile(void *context, uint32_t function, uint32_t site)
{
    (void)context;
    return profile_of_site(function, site);
}

struct compiler_host answers_for(struct method *method)
{
    profile_refresh();
    return (struct compiler_host){method,      field_is_constant, class_is_final, class_is,
                                  find_method, function_body,     site_profile};
}
