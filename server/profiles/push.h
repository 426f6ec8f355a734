/*
 * Continuous profiling: a push samples every process that matches, later ones too, and sends a profile of each to
 * Pyroscope at every interval. For the loop's thread, holding the state lock.
 */
#ifndef SERVER_PROFILES_PUSH_H
#define SERVER_PROFILES_PUSH_H

#include "server/json/reader.h"

struct push;

/* From the schema `PushRequest`. NULL on error. */
struct push *push_create(const cJSON *body, struct error *error);

/* Whether the body is valid. It starts nothing, and needs no lock. */
bool push_check(const cJSON *body, struct error *error);

struct push *push_find(const char *id, struct error *error);

/* In the order of their creation: the first for NULL, and NULL after the last. */
struct push *push_next(const struct push *previous);

const char *push_id(const struct push *push);

/* As the schema `Push`. */
void push_write(struct buffer *json, const struct push *push);

/* Stops sampling, and drops what has not been sent. */
void push_delete(struct push *push);

/* For the server's end, after profilers_interrupt: no new process is taken, and the last profiles are queued. */
void pushes_wind_down(void);
bool pushes_are_busy(void);

/* What is queued is left to outbound_shut_down. */
void pushes_close(void);

#endif
