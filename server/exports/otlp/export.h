/*
 * Exports that send a session to a collector over OTLP/HTTP. The session's log is their buffer: one reads no faster
 * than its collector takes, and if it falls behind retention it sends and counts the gap. For the loop's thread,
 * holding the state lock.
 */
#ifndef SERVER_EXPORTS_OTLP_EXPORT_H
#define SERVER_EXPORTS_OTLP_EXPORT_H

#include "server/json/reader.h"
#include "server/sessions/session.h"

/* Each is NULL on error. An export stays listed until it, or its session, is deleted. */
struct otlp_export *otlp_export_create(struct session *session, const cJSON *body, struct error *error);
struct otlp_export *otlp_export_find(const struct session *session, const char *id, struct error *error);

const char *otlp_export_id(const struct otlp_export *job);

/* As one object, and as the items of an open list. */
void otlp_export_write(struct buffer *json, const struct otlp_export *job);
void otlp_exports_write(struct buffer *json, const struct session *session);

/* What it has not sent is dropped. */
void otlp_export_delete(struct otlp_export *job);

/* Whether any has yet to read its session to the end. */
bool otlp_exports_are_reading(void);

/* At the server's end, and with no lock held. What they have queued is left to outbound_shut_down. */
void otlp_exports_close(void);

#endif
