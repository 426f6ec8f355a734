/* SQLite in memory, with an event for each statement through its trace hook. Its command is `compare COUNT TURN`. */
#include <sqlite3.h>

#include "tests/bench/measure.h"
#include "tests/bench/tracer.h"

#define ACCOUNTS 10000

static sqlite3 *database;
static sqlite3_stmt *reading, *writing;

static void expect(int status, int expected)
{
    if (status != expected) {
        fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(database));
        exit(1);
    }
}

static int trace_statement(unsigned kind, void *context, void *handle, void *sql)
{
    (void)kind, (void)context;
    EMIT(statement, handle, (const char *)sql);
    return 0;
}

/* Three look-ups by key to each update. */
static void run_statements(uint64_t index, uint64_t end)
{
    for (; index < end; index++) {
        sqlite3_stmt *statement = index % 4 == 0 ? writing : reading;
        sqlite3_bind_int64(statement, 1, (sqlite3_int64)(index * 7919 % ACCOUNTS) + 1);
        expect(sqlite3_step(statement), statement == reading ? SQLITE_ROW : SQLITE_DONE);
        sqlite3_reset(statement);
    }
}

static void run_untraced(uint64_t index, uint64_t end)
{
    sqlite3_trace_v2(database, 0, NULL, NULL);
    run_statements(index, end);
}

static void run_traced(uint64_t index, uint64_t end)
{
    sqlite3_trace_v2(database, SQLITE_TRACE_STMT, trace_statement, NULL);
    run_statements(index, end);
}

/* Takes both loops in short turns, so that a change in the machine's speed is no part of their difference. */
static void compare(uint64_t count, uint64_t turn)
{
    int64_t untraced = 0, traced = 0;
    for (uint64_t index = 0; index < count; index += turn) {
        int64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        run_untraced(index, index + turn);
        int64_t middle = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        run_traced(index, index + turn);
        untraced += middle - began;
        traced += clock_ns(CLOCK_THREAD_CPUTIME_ID) - middle;
    }
    printf("{\"untraced_ns\":%lld,\"traced_ns\":%lld}\n", (long long)untraced, (long long)traced);
}

static void open_database(void)
{
    expect(sqlite3_open(":memory:", &database), SQLITE_OK);
    char *setup = sqlite3_mprintf("CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner TEXT, balance INTEGER);"
                                  "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < %d)"
                                  "INSERT INTO accounts SELECT id, 'owner ' || id, 100 FROM ids",
                                  ACCOUNTS);
    expect(sqlite3_exec(database, setup, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_free(setup);
    expect(sqlite3_prepare_v2(database, "SELECT owner, balance FROM accounts WHERE id = ?", -1, &reading, NULL),
           SQLITE_OK);
    expect(sqlite3_prepare_v2(database, "UPDATE accounts SET balance = balance + 1 WHERE id = ?", -1, &writing, NULL),
           SQLITE_OK);
}

int main(void)
{
    tracer_start();
    open_database();
    puts("{}");
    for (struct bench_command command; read_command(&command);)
        compare((uint64_t)command.numbers[0], (uint64_t)command.numbers[1]);
}
