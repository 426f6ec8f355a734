/* Reading the fields of a payload that has been checked against its schema. */
#ifndef PROTO_PAYLOAD_H
#define PROTO_PAYLOAD_H

#include "proto/schema.h"

struct field_value {
    enum ringside_type type;
    union {
        uint64_t number;       /* bool, u8 to u64, ptr */
        int64_t signed_number; /* i8 to i64 */
        double real;           /* f32, f64 */
        struct {
            const uint8_t *bytes; /* str and bytes, with no NUL at the end; NULL if the program passed that */
            uint32_t length;
        };
    };
};

static inline bool field_type_is_text(enum ringside_type type)
{
    return type == RINGSIDE_TYPE_STR || type == RINGSIDE_TYPE_BYTES;
}

static inline bool field_type_is_real(enum ringside_type type)
{
    return type == RINGSIDE_TYPE_F32 || type == RINGSIDE_TYPE_F64;
}

static inline bool field_type_is_signed(enum ringside_type type)
{
    return type >= RINGSIDE_TYPE_I8 && type <= RINGSIDE_TYPE_I64;
}

/* Of a number. Exact wherever a long double has 64 bits of precision, as on x86-64 and AArch64. */
static inline long double field_value_widen(const struct field_value *value)
{
    if (field_type_is_real(value->type))
        return value->real;
    return field_type_is_signed(value->type) ? (long double)value->signed_number : (long double)value->number;
}

#define PAYLOAD_TAKE(type, from) (*(type *)memcpy(&(type){0}, ((from) += sizeof(type)) - sizeof(type), sizeof(type)))

/* The field at `*from`, which moves past it. */
static inline __attribute__((always_inline)) struct field_value payload_take(enum ringside_type type,
                                                                             const uint8_t **from)
{
    struct field_value value = {.type = type};
    switch (type) {
    case RINGSIDE_TYPE_BOOL:
        value.number = PAYLOAD_TAKE(uint8_t, *from) != 0;
        break;
    case RINGSIDE_TYPE_U8:
        value.number = PAYLOAD_TAKE(uint8_t, *from);
        break;
    case RINGSIDE_TYPE_U16:
        value.number = PAYLOAD_TAKE(uint16_t, *from);
        break;
    case RINGSIDE_TYPE_U32:
        value.number = PAYLOAD_TAKE(uint32_t, *from);
        break;
    case RINGSIDE_TYPE_U64:
    case RINGSIDE_TYPE_PTR:
        value.number = PAYLOAD_TAKE(uint64_t, *from);
        break;
    case RINGSIDE_TYPE_I8:
        value.signed_number = (int64_t)PAYLOAD_TAKE(int8_t, *from);
        break;
    case RINGSIDE_TYPE_I16:
        value.signed_number = PAYLOAD_TAKE(int16_t, *from);
        break;
    case RINGSIDE_TYPE_I32:
        value.signed_number = PAYLOAD_TAKE(int32_t, *from);
        break;
    case RINGSIDE_TYPE_I64:
        value.signed_number = PAYLOAD_TAKE(int64_t, *from);
        break;
    case RINGSIDE_TYPE_F32:
        value.real = PAYLOAD_TAKE(float, *from);
        break;
    case RINGSIDE_TYPE_F64:
        value.real = PAYLOAD_TAKE(double, *from);
        break;
    case RINGSIDE_TYPE_STR:
    case RINGSIDE_TYPE_BYTES: {
        uint32_t length = PAYLOAD_TAKE(uint32_t, *from);
        value.bytes = length == NULL_LENGTH ? NULL : *from;
        value.length = length == NULL_LENGTH ? 0 : length;
        *from += value.length;
        break;
    }
    }
    return value;
}

static inline struct field_value payload_field(const struct schema *schema, const uint8_t *payload, size_t index)
{
    for (size_t i = 0; i < index; i++)
        payload_take(schema->fields[i].type, &payload);
    return payload_take(schema->fields[index].type, &payload);
}

#endif
