#include "language/program.h"

#include "support.h"

#include <stdio.h>
#include <string.h>

struct program program;

const struct builtin_info builtin_infos[] = {
    [BUILTIN_PRINT] = {"print", 1},
    [BUILTIN_READ] = {"read", 0},
    [BUILTIN_COLLECT] = {"collect", 0},
    [BUILTIN_RUNNING] = {"running", 0},
};

uint32_t program_add_function(const char *name, uint32_t line)
{
    if (program.function_count == MAX_FUNCTIONS)
        fail(line, "a program has at most %d functions", MAX_FUNCTIONS);
    struct function *function = &program.functions[program.function_count];
    snprintf(function->name, sizeof function->name, "%s", name);
    return program.function_count++;
}

uint32_t program_add_class(const char *name, uint32_t line)
{
    if (program.class_count == MAX_CLASSES)
        fail(line, "a program has at most %d classes and `fn` expressions", MAX_CLASSES);
    snprintf(program.classes[program.class_count].name.text, sizeof(struct name), "%s", name);
    return program.class_count++;
}

uint32_t program_mention_function(const char *name, uint32_t line)
{
    for (uint32_t id = 0; id < program.function_count; id++)
        if (strcmp(program.functions[id].name, name) == 0)
            return id;
    return program_add_function(name, line);
}

uint32_t program_mention_class(const char *name, uint32_t line)
{
    for (uint32_t id = 0; id < program.class_count; id++)
        if (strcmp(program.classes[id].name.text, name) == 0)
            return id;
    return program_add_class(name, line);
}

uint32_t program_mention_selector(const char *name, unsigned parameter_count, uint32_t line)
{
    for (uint32_t id = 0; id < program.selector_count; id++) {
        const struct selector *known = &program.selectors[id];
        if (known->parameter_count == parameter_count && strcmp(known->name.text, name) == 0)
            return id;
    }
    if (program.selector_count == MAX_SELECTORS)
        fail(line, "a program has at most %d method names", MAX_SELECTORS);
    struct selector *selector = &program.selectors[program.selector_count];
    snprintf(selector->name.text, sizeof selector->name.text, "%s", name);
    selector->parameter_count = parameter_count;
    return program.selector_count++;
}

static void check_count(const struct instruction *instruction, const char *name, unsigned wanted)
{
    if (instruction->operand_count != wanted)
        fail(instruction->line, "`%s` takes %u argument%s, not %u", name, wanted, wanted == 1 ? "" : "s",
             instruction->operand_count);
}

static void check_instruction(const struct instruction *instruction)
{
    if (instruction->opcode == OP_BUILTIN) {
        const struct builtin_info *builtin = &builtin_infos[instruction->immediate];
        check_count(instruction, builtin->name, builtin->parameter_count);
    } else if (instruction->opcode == OP_CALL) {
        const struct function *callee = &program.functions[instruction->immediate];
        if (!callee->body.line)
            fail(instruction->line, "there is no function `%s`", callee->name);
        check_count(instruction, callee->name, callee->body.argument_count);
    } else if (instruction->opcode == OP_NEW || instruction->opcode == OP_IS) {
        const struct class_info *class_info = &program.classes[instruction->immediate];
        if (!class_info->line)
            fail(instruction->line, "there is no class `%s`", class_info->name.text);
        if (instruction->opcode == OP_NEW)
            check_count(instruction, class_info->name.text, class_info->field_count);
    }
}

void program_check(void)
{
    for (uint32_t id = 0; id < program.function_count; id++) {
        const struct body *body = &program.functions[id].body;
        for (uint32_t index = 0; index < body->count; index++)
            check_instruction(&body->instructions[index]);
    }
    program.main = program_mention_function("main", 0);
    const struct body *body = &program.functions[program.main].body;
    if (!body->line)
        fail(0, "there is no function `main`");
    if (body->argument_count)
        fail(body->line, "`main` takes no parameters");
}

enum builtin builtin_find(const char *name)
{
    enum builtin builtin = 0;
    while (builtin < BUILTIN_COUNT && strcmp(builtin_infos[builtin].name, name) != 0)
        builtin++;
    return builtin;
}

int class_find_field(const struct class_info *class_info, const char *name)
{
    for (unsigned field = 0; field < class_info->field_count; field++)
        if (strcmp(class_info->fields[field].text, name) == 0)
            return (int)field;
    return -1;
}

const struct function *class_find_method(const struct class_info *class_info, uint32_t selector)
{
    for (; class_info; class_info = class_info->base)
        for (const struct function *method = class_info->methods; method; method = method->next_method)
            if (method->selector == selector)
                return method;
    return NULL;
}

bool class_descends_from(const struct class_info *class_info, const struct class_info *ancestor)
{
    while (class_info && class_info != ancestor)
        class_info = class_info->base;
    return class_info != NULL;
}
