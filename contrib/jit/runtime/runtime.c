#include "runtime/runtime.h"

#include "language/operators.h"
#include "runtime/collector.h"
#include "runtime/method.h"
#include "support.h"

#include <sys/resource.h>

#define MAX_STACK_BYTES 2097152

uintptr_t runtime_stack_limit;

void runtime_start(const void *stack_base)
{
    /* Leave half, at least, to the compiler and the collector, which may be called at any depth. */
    uintptr_t bytes = MAX_STACK_BYTES;
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur / 2 < bytes)
        bytes = limit.rlim_cur / 2;
    runtime_stack_limit = (uintptr_t)stack_base - bytes;
}

value runtime_new(uint32_t class_id, uint32_t line)
{
    struct object *object = collector_allocate(class_id, line);
    if (program.classes[class_id].is_function)
        method_create_dynamic(object);
    return from_object(object);
}

value runtime_is(value subject, uint32_t class_id)
{
    return from_integer(is_object(subject) && class_descends_from(&program.classes[to_object(subject)->class_id],
                                                                  &program.classes[class_id]));
}

const struct function *runtime_find_method(value receiver, uint32_t selector, uint32_t line)
{
    if (!is_object(receiver))
        runtime_fault(FAULT_NOT_OBJECT, line, selector);
    const struct class_info *class_info = &program.classes[to_object(receiver)->class_id];
    const struct function *method = class_find_method(class_info, selector);
    const struct selector *wanted = &program.selectors[selector];
    if (!method)
        fail(line, "`%s` has no method `%s` with %u parameter%s", class_info->name.text, wanted->name.text,
             wanted->parameter_count, wanted->parameter_count == 1 ? "" : "s");
    return method;
}

void runtime_fault(enum fault fault, uint32_t line, uint32_t detail)
{
    switch (fault) {
    case FAULT_NOT_INTEGER:
        fail(line, "`%s` needs integers, not nil or an object", binary_operators[detail].symbol);
    case FAULT_NOT_OBJECT:
        fail(line, "the method `%s` needs an object, not nil or an integer", program.selectors[detail].name.text);
    case FAULT_DIVISION_BY_ZERO:
        fail(line, "division by zero");
    default:
        fail(line, "calls nest too deeply: the stack is full");
    }
}
