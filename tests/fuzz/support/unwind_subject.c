/* Functions whose frames are of different shapes, for their compiler's own unwind tables. They are never run. */
#define SHAPE __attribute__((noinline, visibility("hidden")))

SHAPE long leaf(volatile long *values);
SHAPE long realigned(long count);
SHAPE long saving(long one, long other);

long realigned(long count)
{
    _Alignas(64) volatile long aligned[8] = {count};
    volatile long *grown = __builtin_alloca((unsigned long)count);
    grown[0] = count;
    return leaf(aligned) + leaf(grown);
}

long saving(long one, long other)
{
    volatile long large[600];
    large[0] = one;
    if (one < other)
        return leaf(large) * other;
    return realigned(one) + realigned(other) * one;
}

long leaf(volatile long *values)
{
    return values[0]++;
}
