#include "server/cli/table.h"

#include <stdio.h>

#define MAX_COLUMNS 16

static const char *cell_text(const cJSON *row, const struct column *column)
{
    const char *text = row ? member_text(row, column->key) : column->title;
    return text[0] ? text : "-";
}

/* NULL is the row of titles. */
static void print_row(const struct column *columns, const cJSON *row, const int *widths)
{
    for (size_t i = 0; columns[i].title; i++)
        print_safely(cell_text(row, &columns[i]), columns[i + 1].title ? widths[i] + 2 : 0);
    putchar('\n');
}

void table_print_remark(const char *kind, const cJSON *text)
{
    if (!cJSON_IsString(text))
        return;
    printf("    %s: ", kind);
    print_safely(text->valuestring, 0);
    putchar('\n');
}

static void print_rows(const struct table *table, const cJSON *rows)
{
    int widths[MAX_COLUMNS] = {0};
    const cJSON *row, *warning;
    for (size_t i = 0; table->columns[i].title; i++) {
        widths[i] = (int)strlen(table->columns[i].title);
        cJSON_ArrayForEach (row, rows) {
            int width = (int)strlen(cell_text(row, &table->columns[i]));
            widths[i] = MAX(widths[i], width);
        }
    }
    print_row(table->columns, NULL, widths);
    cJSON_ArrayForEach (row, rows) {
        print_row(table->columns, row, widths);
        table->print_remarks(row);
        cJSON_ArrayForEach (warning, json_member(row, "warnings"))
            table_print_remark("warning", warning);
    }
}

int table_print(const struct client *client, const struct table *table, bool as_json)
{
    struct error error;
    if (as_json) {
        AUTO_BUFFER reply = {0};
        if (!client_request(client, "GET", table->path, NULL, &reply, &error))
            return client_failure(&error);
        fputs(buffer_text(&reply), stdout);
        return EXIT_SUCCESS;
    }
    AUTO_JSON *reply = client_get_json(client, table->path, &error);
    if (!reply)
        return client_failure(&error);
    print_rows(table, json_member(reply, table->key));
    fflush(stdout);
    if (cJSON_GetArraySize(json_member(reply, table->key)) == 0)
        log_line("%s", table->if_empty);
    return EXIT_SUCCESS;
}
