#include "v8.h"

#include <dlfcn.h>
#include <string.h>

struct v8_functions v8;

#define GC_CALLBACK "EPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_"

const char *v8_find_functions(void)
{
    /* A mangled name spells out its parameters, so a function whose parameters have changed is not found. */
    static const struct {
        void *function;
        const char *symbol;
    } table[] = {
        {&v8.current_isolate, "_ZN2v87Isolate10GetCurrentEv"},
        {&v8.set_code_handler,
         "_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE"},
        {&v8.get_code_range, "_ZN2v87Isolate12GetCodeRangeEPPvPm"},
        {&v8.get_builtins_range, "_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm"},
        {&v8.add_gc_prologue, "_ZN2v87Isolate21AddGCPrologueCallback" GC_CALLBACK "S2_"},
        {&v8.add_gc_epilogue, "_ZN2v87Isolate21AddGCEpilogueCallback" GC_CALLBACK "S2_"},
        {&v8.remove_gc_prologue, "_ZN2v87Isolate24RemoveGCPrologueCallback" GC_CALLBACK},
        {&v8.remove_gc_epilogue, "_ZN2v87Isolate24RemoveGCEpilogueCallback" GC_CALLBACK},
        {&v8.get_heap_statistics, "_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE"},
        {&v8.line_of, "_ZN2v813UnboundScript13GetLineNumberEi"},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        void *address = dlsym(RTLD_DEFAULT, table[i].symbol);
        if (!address)
            return table[i].symbol;
        memcpy(table[i].function, &address, sizeof address);
    }
    return NULL;
}
