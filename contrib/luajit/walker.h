/* Steps from a trace to the C code that entered LuaJIT. A trace keeps no frame pointer, and has no unwind table. */
#ifndef LUAJIT_ADAPTER_WALKER_H
#define LUAJIT_ADAPTER_WALKER_H

/* Any thread, any number of times. It does nothing on a processor whose frames it does not know. */
void walker_open(void);

#endif
