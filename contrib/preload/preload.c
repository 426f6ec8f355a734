/* Starts the agent in a program that knows nothing of it, through LD_PRELOAD. RINGSIDE_RUNTIME names the runtime. */
#include <ringside.h>

__attribute__((constructor)) static void start_agent(void)
{
    ringside_start(NULL);
}

#ifndef __SANITIZE_ADDRESS__
/*
 * A program built with AddressSanitizer refuses to start behind a preloaded library, lest that library replace malloc.
 * This one replaces nothing. NOLINTBEGIN(*-reserved-identifier)
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(*-reserved-identifier) */
#endif
