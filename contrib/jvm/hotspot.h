/*
 * What JVMTI does not tell: the code blob around an address, and a compiled method's tier and true name.
 *
 * HotSpot exports the layout of its own structures for debuggers, and this module reads through those tables. On a
 * JVM without them it finds nothing, and the adapter reports what JVMTI gives. After hotspot_open, any thread may call.
 */
#ifndef JVM_HOTSPOT_H
#define JVM_HOTSPOT_H

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

struct hotspot_blob {
    const char *header;
    const char *code_start;
    const char *code_end;
};

void hotspot_open(jvmtiEnv *jvmti);

bool hotspot_is_usable(void);

#define HOTSPOT_ABSENT (-1)

/* If it is usable: the offset of a field, or the address of a static one; and the size of a type. */
intptr_t hotspot_field(const char *type, const char *field);
intptr_t hotspot_type_size(const char *type);

/* These two are safe in a signal handler, once the JVM has started. */
bool hotspot_find_blob(const char *address, struct hotspot_blob *blob);

struct hotspot_frame {
    size_t bytes;         /* with the return address; 0 if it has no fixed size */
    const char *complete; /* the end of the prologue */
};

struct hotspot_frame hotspot_blob_frame(const struct hotspot_blob *blob);

/* NULL if the blob has been freed under us. */
const char *hotspot_blob_name(const struct hotspot_blob *blob);

/* The level of -XX:+PrintCompilation, 0 to 4, or -1. The blob must be a method that the JVM is keeping alive. */
int hotspot_method_level(const struct hotspot_blob *blob);

/* Of such a blob too. Gives two strings to free, or NULL. */
void hotspot_method_name(const struct hotspot_blob *blob, char **name, char **signature);

#endif
