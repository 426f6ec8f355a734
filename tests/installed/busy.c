/* Names a range, prints its address and that of a function, and stays in the function. `ringside run` starts its agent.
 */
#include <stdio.h>
#include <unistd.h>

#include <ringside.h>

static char generated[64];

static __attribute__((noinline)) void keep_busy(void)
{
    for (volatile unsigned turns = 0;;)
        turns++;
}

int main(void)
{
    struct ringside_code_heap *heap = ringside_code_heap_create("heap", generated, sizeof generated);
    if (!heap || ringside_code_add(heap, RINGSIDE_CODE_METHOD, generated, sizeof generated, "generated_method") != 0)
        return 1;
    dprintf(STDOUT_FILENO, "%p %p\n", (void *)generated, (void *)keep_busy);
    alarm(600); /* in case the script is killed */
    keep_busy();
}
