/* The options by which `tail` and `record` choose their events. */
#ifndef SERVER_CLI_EVENT_CHOICE_H
#define SERVER_CLI_EVENT_CHOICE_H

#include "server/cli/options.h"

struct event_choice {
    const char *process;
    text_list providers;
    const char *level;
    const char *keywords;
    const char *filter;
};

/* clang-format off */
#define EVENT_CHOICE_OPTIONS(choice) \
    {"process", "PROCESS", "The same as the operand", .text = &(choice).process}, \
    {"provider", "PATTERN", "Only this provider; * and ? are wildcards; may be repeated", \
     .list = &(choice).providers}, \
    {"level", "LEVEL", "The most detailed level", .text = &(choice).level, .choices = LEVEL_CHOICES}, \
    {"keywords", "MASK", "Only events that share one of these bits, or have none", .text = &(choice).keywords}, \
    {"filter", "FILTER", "Only events that pass, such as 'total > 100'", .text = &(choice).filter}
/* clang-format on */

#endif
