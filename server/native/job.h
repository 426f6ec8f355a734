/*
 * Naming a batch of native addresses on the worker's thread, which exists, with its symbolizer, only while there has
 * been work of late. For the loop's thread, with or without the state lock.
 */
#ifndef SERVER_NATIVE_JOB_H
#define SERVER_NATIVE_JOB_H

#include "server/native/module.h"
#include "server/native/symbol.h"

struct native_job;

struct native_job *native_job_create(void);

/* Returns the number under which the answer will be. The job holds the module. */
uint32_t native_job_add(struct native_job *job, struct native_module *module, uint64_t address);

/* Its end is announced as a change on the loop. */
void native_job_start(struct native_job *job);
bool native_job_is_done(const struct native_job *job);

/* Once it is done. Answers are missing if they would have taken more than LIMIT_NATIVE_REPLY_BYTES. */
bool native_job_overflowed(const struct native_job *job);
const struct native_symbol *native_job_symbol(const struct native_job *job, uint32_t number);
const struct native_module *native_job_module(const struct native_job *job, uint32_t number);

/* At any time. NULL is ignored. */
void native_job_release(struct native_job *job);

#endif
