/* A library for tests/programs/sampled_host.c to load. Each FRAME_BYTES gives other unwind rules at the same place. */
void call_back(void (*function)(const char *), const char *argument);

#ifndef FRAME_BYTES
#define FRAME_BYTES 200
#endif

void call_back(void (*function)(const char *), const char *argument)
{
    char room[FRAME_BYTES];
    function(argument);
    __asm__ volatile("" : : "r"(room) : "memory");
}
