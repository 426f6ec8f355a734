/* Files that are built into the program. Makefile.am makes each user of this depend on its files. */
#ifndef SERVER_HTTP_EMBEDDED_H
#define SERVER_HTTP_EMBEDDED_H

/* Defines `name`: the text of the file, found on the include path, and a NUL. */
#define EMBED_TEXT(name, path)                                                              \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

#endif
