#include "arguments.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 16
#define MAX_RESPONSE_FILES 1024

void *must_have(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

static void append(struct words *words, const char *word)
{
    words->items = must_have(realloc(words->items, (words->count + 1) * sizeof *words->items));
    words->items[words->count++] = must_have(strdup(word));
}

static bool takes_value(const char *flag)
{
    static const char *const flags[] = {"-I", "-D",       "-U",       "-B",  "-L",     "-l",
                                        "-x", "-include", "-isystem", "-MF", "--param"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (strcmp(flag, flags[i]) == 0)
            return true;
    return false;
}

static bool add_response_file(struct arguments *arguments, struct world *world, const char *path)
{
    struct bytes contents;
    bool is_endless = arguments->depth == MAX_DEPTH || ++arguments->response_files > MAX_RESPONSE_FILES;
    if (is_endless || !world->read_file(world, path, &contents)) {
        snprintf(arguments->error, sizeof arguments->error, "@%s: %s", path,
                 is_endless ? "there are too many response files" : "cannot read this response file");
        return false;
    }
    /* The next file to be read would replace the contents. */
    char *copy = memcpy(must_have(malloc(contents.size + 1)), contents.start, contents.size);
    arguments->depth++;
    bool added = arguments_add_text(arguments, world, (struct bytes){copy, contents.size});
    arguments->depth--;
    free(copy);
    return added;
}

bool arguments_add(struct arguments *arguments, struct world *world, const char *word)
{
    if (word[0] == '@')
        return add_response_file(arguments, world, word + 1);
    struct words *destination = arguments->next_goes_to;
    arguments->next_goes_to = NULL;
    if (destination)
        append(destination, word);
    else if (strcmp(word, "-c") == 0)
        arguments->wants_objects = true;
    else if (strcmp(word, "-o") == 0)
        arguments->next_goes_to = &arguments->outputs;
    else if (strncmp(word, "-o", 2) == 0)
        append(&arguments->outputs, word + 2);
    else
        append(word[0] == '-' ? &arguments->flags : &arguments->sources, word);
    if (!destination && takes_value(word))
        arguments->next_goes_to = &arguments->flags;
    return true;
}

/* Returns where the word ends. */
static const char *read_word(const char *at, const char *end, char *word)
{
    for (char quote = 0; at < end && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == '\\' && at + 1 < end)
            *word++ = *++at;
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            *word++ = *at;
    }
    *word = '\0';
    return at;
}

bool arguments_add_text(struct arguments *arguments, struct world *world, struct bytes text)
{
    char *word = must_have(malloc(text.size + 1));
    bool added = true;
    for (const char *at = text.start, *end = at + text.size; added && at < end;) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else {
            at = read_word(at, end, word);
            added = arguments_add(arguments, world, word);
        }
    }
    free(word);
    return added;
}

static void free_words(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
}

void arguments_free(struct arguments *arguments)
{
    free_words(&arguments->flags);
    free_words(&arguments->sources);
    free_words(&arguments->outputs);
}
