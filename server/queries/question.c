#include "server/queries/summary.h"

#include "proto/units.h"
#include "server/base/parse.h"

#define DEFAULT_TOP "10"
#define DEFAULT_QUANTILES "0.5,0.9,0.99"

static bool read_field(struct question *question, const char *text, struct error *error)
{
    static const char *const built_in[] = {
        [ASKED_DURATION] = "duration", [ASKED_TID] = "tid", [ASKED_PROCESS] = "process"};
    static const char prefix[] = "fields.";
    question->asked = ASKED_FIELD;
    for (size_t i = ASKED_DURATION; i < COUNT_OF(built_in); i++)
        if (strcmp(text, built_in[i]) == 0)
            question->asked = (enum asked_value)i;
    text += strncmp(text, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
    if (schema_check_name(text) != 0)
        return fail(error, ERROR_INVALID, "field: a name has from 1 to %d bytes", RINGSIDE_MAX_NAME);
    stpcpy(question->field, text);
    return true;
}

static bool read_quantiles(struct question *question, const char *text, struct error *error)
{
    for (char *end = NULL; !end || *end; text = end + 1) {
        double share = strtod(text, &end);
        if (end == text || (*end && *end != ',') || !(share >= 0 && share <= 1))
            return fail(error, ERROR_INVALID, "quantiles: \"%.*s\" is not a share from 0 to 1; use a list such as %s",
                        (int)MIN(strcspn(text, ","), 64), text, DEFAULT_QUANTILES);
        size_t index = 0;
        while (index < question->quantile_count && question->quantiles[index] != share)
            index++;
        if (index == LIMIT_SUMMARY_QUANTILES)
            return fail(error, ERROR_INVALID, "quantiles: give at most %d", LIMIT_SUMMARY_QUANTILES);
        question->quantiles[index] = share;
        question->quantile_count += index == question->quantile_count;
    }
    return true;
}

bool question_parse(struct question *question, const struct question_text *text, struct error *error)
{
    *question = (struct question){0};
    if (text->interval && (!parse_duration(text->interval, &question->interval) || question->interval == 0))
        return fail(error, ERROR_INVALID, "interval: \"%.64s\" is not a duration above 0, such as \"1s\"",
                    text->interval);
    if (!text->field)
        return (!text->top && !text->quantiles) ||
               fail(error, ERROR_INVALID, "%s: say of which `field`", text->top ? "top" : "quantiles");
    return read_field(question, text->field, error) &&
           parse_count("top", text->top ? text->top : DEFAULT_TOP, 0, LIMIT_SUMMARY_TOP, &question->top, error) &&
           read_quantiles(question, text->quantiles ? text->quantiles : DEFAULT_QUANTILES, error);
}
