/* JVMTI's callbacks for generated code: compiled methods, the interpreter and stubs. */
#ifndef JVM_CODE_H
#define JVM_CODE_H

#include <jvmti.h>
#include <stdbool.h>

bool code_open(JavaVM *vm, jvmtiEnv *jvmti, jvmtiEventCallbacks *callbacks);

/* Reports the code that exists already. Only once the JVM is live, and after the callbacks are enabled. */
void code_catch_up(jvmtiEnv *jvmti);

#endif
