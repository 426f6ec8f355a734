/* Giving the server the bytes of generated code, for a jitdump. It gets nothing but ranges that the runtime named. */
#ifndef AGENT_CODE_COPY_H
#define AGENT_CODE_COPY_H

#include "proto/control.h"

/* For the agent's thread, holding no code lock. */
void code_copy_out(const struct copy_code_request *request, int memfd);

#endif
