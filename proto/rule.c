#include "proto/rule.h"

/* An agent that does not know it takes every level, and the server sorts them out. */
#define STACKS_BIT 0x80U

/* Only the last star is ever tried again, so the worst case is the product of the two lengths. */
bool glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *star_text = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_text = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++star_text;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool rule_takes(const struct rule *rule, const char *provider, enum ringside_level level, uint64_t keywords)
{
    return (rule->level == 0 || level <= rule->level) &&
           (rule->keywords == 0 || keywords == 0 || (rule->keywords & keywords) != 0) &&
           glob_matches(rule->provider, provider);
}

size_t rule_size(const struct rule *rule)
{
    return 11 + strlen(rule->provider) + 1;
}

uint8_t *rule_write(const struct rule *rule, uint8_t *at)
{
    at = put_number(at, rule->keywords, 8);
    at = put_number(at, rule->wait_ms, 2);
    at = put_number(at, rule->level | (rule->stacks ? STACKS_BIT : 0), 1);
    return put_string(at, rule->provider);
}

bool rule_read(struct byte_reader *reader, struct rule *rule)
{
    rule->keywords = read_number(reader, 8);
    unsigned wait_ms = (unsigned)read_number(reader, 2);
    rule->wait_ms = MIN(wait_ms, RULE_MAX_WAIT_MS);
    unsigned level = (unsigned)read_number(reader, 1);
    rule->level = level & ~STACKS_BIT;
    rule->stacks = level & STACKS_BIT;
    rule->provider = read_string(reader, RINGSIDE_MAX_NAME);
    return !reader->failed;
}
