/* From a filter and a type of event to a program. Whatever the type settles, such as its name, leaves no test. */
#include "server/filters/program.h"

static bool find_field(const struct schema *schema, const char *name, struct source *source)
{
    for (; source->field < schema->field_count; source->field++) {
        source->type = schema->fields[source->field].type;
        if (strcmp(schema->fields[source->field].name, name) == 0)
            return true;
        source->offset += (uint32_t)field_type_size(source->type);
    }
    return false;
}

/* False if no event of the type has such a value. */
static bool find_source(const struct event_type *type, const struct name *name, struct source *source)
{
    const struct schema *schema = &type->schema;
    *source = (struct source){
        .kind = SOURCE_CONSTANT,
        .type = name->kind < NAME_LEVEL ? RINGSIDE_TYPE_STR : RINGSIDE_TYPE_U64,
        .masked = name->masked,
        .mask = name->masked ? name->mask : UINT64_MAX,
    };
    switch (name->kind) {
    case NAME_EVENT:
    case NAME_PROVIDER:
        source->constant_text = name->kind == NAME_EVENT ? schema->name : schema->provider;
        return type->number != BUILTIN_NO_SCHEMA;
    case NAME_PROCESS:
        source->constant_text = type->origin->name;
        return true;
    case NAME_LEVEL:
    case NAME_PID:
        source->constant = name->kind == NAME_PID ? type->origin->pid : schema->level;
        return true;
    case NAME_ACTIVITY:
    case NAME_TID:
        source->kind = name->kind == NAME_TID ? SOURCE_TID : SOURCE_ACTIVITY;
        return true;
    case NAME_DURATION:
        source->kind = SOURCE_DURATION;
        source->type = RINGSIDE_TYPE_I64;
        return schema->role == ROLE_SPAN;
    case NAME_FIELD:
        break;
    }
    source->kind = SOURCE_FIELD;
    return find_field(schema, name->field, source) &&
           !(name->masked && (field_type_is_text(source->type) || field_type_is_real(source->type)));
}

/* False if it holds for none. */
static bool aim_at_integer(struct test *test, const struct number *number)
{
    bool is_signed = field_type_is_signed(test->source.type) && !test->source.masked;
    __int128_t least = is_signed ? INT64_MIN : 0, most = is_signed ? (__int128_t)INT64_MAX : UINT64_MAX;
    /* Those from `equal` to `greater`, which may be none, equal the literal. */
    __int128_t equal = MIN(MAX(number->floor + number->has_fraction, least), most + 1);
    __int128_t greater = MIN(MAX(number->floor + 1, least), most + 1);
    __int128_t count = (test->orders & ORDER_LESS ? equal - least : 0) +
                       (test->orders & ORDER_EQUAL ? greater - equal : 0) +
                       (test->orders & ORDER_GREATER ? most + 1 - greater : 0);
    test->kind = TEST_INTEGER;
    test->first = (uint64_t)(test->orders & ORDER_GREATER ? (test->orders & ORDER_EQUAL ? equal : greater)
                             : test->orders & ORDER_LESS  ? least
                                                          : equal);
    test->more = (uint64_t)(count - 1);
    return count > 0;
}

/* A fraction is read in the field's own width, so that 0.1 finds the f32 that prints as 0.1. An integer is exact. */
static void aim_at_real(struct test *test, const struct number *number)
{
    test->kind = TEST_REAL;
    test->real = test->source.type == RINGSIDE_TYPE_F32 && !number->is_integer ? number->single : number->real;
    __int128_t rounded = number->is_integer ? (__int128_t)test->real : number->floor;
    test->tie = rounded < number->floor ? ORDER_LESS : rounded > number->floor ? ORDER_GREATER : ORDER_EQUAL;
}

/* False if the test can never hold. */
static bool aim_at_literal(struct test *test, const struct literal *literal)
{
    test->literal = literal;
    if (literal->is_null || field_type_is_text(test->source.type)) {
        test->kind = literal->is_null ? TEST_NULL : TEST_TEXT;
        return literal->is_null || literal->text;
    }
    if (!field_type_is_real(test->source.type))
        return literal->is_number && aim_at_integer(test, &literal->number);
    aim_at_real(test, &literal->number);
    return literal->is_number;
}

/* The same. */
static bool make_test(const struct event_type *type, const struct node *node, struct test *test)
{
    static const struct literal nothing = {.is_number = true, .number = {.is_integer = true}, .text = ""};
    bool is_text = field_type_is_text(test->source.type);
    switch (node->kind) {
    case NODE_TRUTH:
        test->orders = ORDER_LESS | ORDER_GREATER;
        return aim_at_literal(test, &nothing);
    case NODE_GLOB:
        test->kind = TEST_GLOB;
        test->literal = &node->literal;
        return is_text;
    case NODE_RELATE:
        test->kind = TEST_RELATE;
        return find_source(type, &node->other, &test->other) && is_text == field_type_is_text(test->other.type);
    default:
        return aim_at_literal(test, &node->literal);
    }
}

/* A process answers to its id as well as to its name, so "is not" must hold for both. */
static bool process_test_holds(const struct event_type *type, struct test *test)
{
    bool by_name = test_holds_always(test);
    test->source.constant_text = type->origin->id.text;
    bool by_id = test->kind == TEST_TEXT && test->literal->text[0] ? test_holds_always(test) : by_name;
    return test->orders == ORDER_UNEQUAL ? by_name && by_id : by_name || (by_id && test->orders == ORDER_EQUAL);
}

static int add_test(struct filter_program *program, const struct node *node, int if_false, int if_true)
{
    struct test test = {.orders = node->orders, .next = {if_false, if_true}};
    if (!find_source(program->type, &node->name, &test.source))
        return test.next[node->literal.is_null && node->orders == ORDER_EQUAL];
    if (!make_test(program->type, node, &test))
        return if_false;
    if (test.source.kind == SOURCE_CONSTANT && (test.kind != TEST_RELATE || test.other.kind == SOURCE_CONSTANT))
        return test.next[node->name.kind == NAME_PROCESS ? process_test_holds(program->type, &test)
                                                         : test_holds_always(&test)];
    program->reads_fields |=
        test.source.kind == SOURCE_FIELD || (test.kind == TEST_RELATE && test.other.kind == SOURCE_FIELD);
    program->is_plain &= test.source.kind == SOURCE_FIELD && test.kind <= TEST_REAL;
    program->tests[program->count] = test;
    return (int)program->count++;
}

/* Works from the end, so that each part knows where to go next. Returns the part's first step. */
static int add_steps(struct filter_program *program, const struct node *node, int if_false, int if_true)
{
    if (if_false == if_true)
        return if_true;
    switch (node->kind) {
    case NODE_AND:
        return add_steps(program, node->left, if_false, add_steps(program, node->right, if_false, if_true));
    case NODE_OR:
        return add_steps(program, node->left, add_steps(program, node->right, if_false, if_true), if_true);
    case NODE_NOT:
        /* NOLINTNEXTLINE(readability-suspicious-call-argument) */
        return add_steps(program, node->left, if_true, if_false);
    default:
        return add_test(program, node, if_false, if_true);
    }
}

struct bound_filter filter_bind(const struct filter *filter, const struct event_type *type)
{
    if (!filter)
        return (struct bound_filter){FILTER_ALWAYS, NULL};
    struct filter_program *program = allocate(sizeof *program + filter->nodes.count * sizeof(struct test));
    *program = (struct filter_program){.type = type, .is_plain = type->fixed_size != VARIABLE_SIZE};
    int first = add_steps(program, filter->root, STEP_REJECT, STEP_ACCEPT);
    program->first = first;
    if (first >= 0)
        return (struct bound_filter){FILTER_DEPENDS,
                                     reallocate(program, sizeof *program + program->count * sizeof(struct test))};
    free(program);
    return (struct bound_filter){first == STEP_ACCEPT ? FILTER_ALWAYS : FILTER_NEVER, NULL};
}

void bound_filter_clear(struct bound_filter *bound)
{
    free(bound->program);
    bound->program = NULL;
}

size_t bound_filter_bytes(const struct bound_filter *bound)
{
    return bound->program ? sizeof *bound->program + bound->program->count * sizeof(struct test) : 0;
}
