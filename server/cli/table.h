/* A list from the server as a table, or as the JSON that it came as. */
#ifndef SERVER_CLI_TABLE_H
#define SERVER_CLI_TABLE_H

#include "server/cli/client.h"

struct column {
    const char *title;
    const char *key;
};

struct table {
    const char *path;
    const char *key;              /* of the list in the reply */
    const struct column *columns; /* ends in an entry with no title */
    const char *if_empty;
    /* Prints what belongs under a row, other than its `warnings`. */
    void (*print_remarks)(const cJSON *row);
};

/* Returns the exit status. */
int table_print(const struct client *client, const struct table *table, bool as_json);

/* Prints nothing unless `text` is a string. */
void table_print_remark(const char *kind, const cJSON *text);

#endif
