#include "server/sessions/gate.h"

#include "server/base/limits.h"
#include "server/json/writer.h"

#define WAYS 8

/* The spans whose begin a rate limit let in. In a full set, a new one takes the place of another. */
struct open_spans {
    int64_t first_refusal; /* the times of the begins that it turned away */
    int64_t last_refusal;
    uint64_t ids[LIMIT_RATE_LIMITED_SPANS / WAYS][WAYS];
};

/* Ids may well be consecutive numbers. */
static uint64_t scramble(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

double gate_draw(const struct record_context *context, uint64_t serial)
{
    uint64_t key = serial, activity[2];
    if (context) {
        memcpy(activity, context->activity, sizeof activity);
        key = activity[0] | activity[1] ? scramble(activity[0]) ^ activity[1] : context->span ? context->span : serial;
    }
    return (double)(scramble(key) >> 11) * 0x1p-53;
}

static bool spend(struct gate *gate, int64_t time, double cost)
{
    if (time > gate->spent_at) {
        double earned = (double)(time - gate->spent_at) * 1e-9 * gate->rate_limit;
        gate->spent = MAX(gate->spent - earned, 0);
        gate->spent_at = time;
    }
    bool affordable = gate->spent + cost <= MAX(gate->rate_limit, cost);
    gate->spent += affordable ? cost : 0;
    return affordable;
}

/* NULL if no place in the span's set holds `wanted`. */
static uint64_t *find_place(struct open_spans *spans, uint64_t span, uint64_t wanted)
{
    uint64_t *set = spans->ids[scramble(span) % COUNT_OF(spans->ids)];
    for (size_t way = 0; way < WAYS; way++)
        if (set[way] == wanted)
            return &set[way];
    return wanted ? NULL : &set[span % WAYS];
}

/* A begin pays for its end too, so that the limit does not part them. */
static bool has_room_for_begin(struct gate *gate, int64_t time, uint64_t span)
{
    if (!gate->open_spans)
        gate->open_spans = allocate_zeroed(sizeof *gate->open_spans);
    struct open_spans *spans = gate->open_spans;
    if (spend(gate, time, 2)) {
        *find_place(spans, span, 0) = span;
        return true;
    }
    spans->first_refusal = spans->first_refusal ? MIN(spans->first_refusal, time) : time;
    spans->last_refusal = MAX(spans->last_refusal, time);
    return false;
}

static bool has_room_for_end(struct gate *gate, int64_t time, const struct record_context *context)
{
    struct open_spans *spans = gate->open_spans;
    uint64_t *place = find_place(spans, context->span, context->span);
    if (place) {
        *place = 0;
        return true;
    }
    /* The two stamps were converted at different times, so the begin's is known only roughly. */
    int64_t began = (int64_t)((uint64_t)time - (uint64_t)context->duration);
    bool begin_was_refused = began >= spans->first_refusal - MILLISECOND && began <= spans->last_refusal + MILLISECOND;
    return !begin_was_refused && spend(gate, time, 1);
}

bool gate_has_room(struct gate *gate, int64_t time, const struct record_context *context)
{
    if (context && context->span_phase == SPAN_BEGIN)
        return has_room_for_begin(gate, time, context->span);
    if (context && context->span_phase != SPAN_NONE && gate->open_spans)
        return has_room_for_end(gate, time, context);
    return spend(gate, time, 1);
}

void gate_clear(struct gate *gate)
{
    filter_release(gate->filter);
    free(gate->open_spans);
}

void left_out_write(struct buffer *json, const struct left_out *left_out)
{
    json_begin_object(json, "left_out");
    json_unsigned(json, "filter", left_out->counts[GATE_FILTERED]);
    json_unsigned(json, "sample", left_out->counts[GATE_SAMPLED_OUT]);
    json_unsigned(json, "rate_limit", left_out->counts[GATE_RATE_LIMITED]);
    json_end_object(json);
}
