/* Turns the JVM's strings and type signatures into UTF-8, as Java source writes them. Cuts what does not fit. */
#ifndef JVM_TEXT_H
#define JVM_TEXT_H

#include <ringside.h>
#include <stdbool.h>

struct text {
    size_t length;
    bool full;
    char bytes[RINGSIDE_MAX_CODE_NAME + 1]; /* always terminated */
};

void text_clear(struct text *text);

/* From the JVM's modified UTF-8. */
void text_append(struct text *text, const char *string);
void text_append_part(struct text *text, const char *start, const char *end);

/* "[Ljava/lang/String;" gives "java.lang.String[]". Returns what follows the type in the signature. */
const char *text_append_type(struct text *text, const char *signature);

#endif
