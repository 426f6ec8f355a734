/*
 * Runs the link matrix's workload twice, and prints what a listener hears. With -DPLUG_IN it loads the workload from
 * the library that is its argument, and unloads it each time. C or C++.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "matrix.h"
#include "record_json.h"

/* The static library has an inner function of this name. */
int agent_lock(void);
int agent_lock(void)
{
    abort();
}

static int run_workload(const char *library)
{
#ifdef PLUG_IN
    void *plug_in = dlopen(library, RTLD_NOW), *symbol = plug_in ? dlsym(plug_in, "matrix_workload") : NULL;
    int (*workload)(void);
    memcpy(&workload, &symbol, sizeof symbol);
    /* If it stayed loaded, the second round would show nothing new. */
    return !workload || workload() != 0 || dlclose(plug_in) != 0 || dlopen(library, RTLD_NOW | RTLD_NOLOAD);
#else
    (void)library;
    return matrix_workload();
#endif
}

int main(int argc, char **argv)
{
    struct ringside_listener *listener = ringside_listener_create(print_record, stdout);
    if (ringside_listener_subscribe(listener, "*", 0, 0) != 0 || ringside_start(NULL) != 0)
        return EXIT_FAILURE;
    for (int round = 0; round < 2; round++)
        if (run_workload(argv[argc - 1]) != 0)
            return EXIT_FAILURE;
    return ringside_listener_missed(listener) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
