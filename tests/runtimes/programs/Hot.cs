// Spends its time in one method, for ever.
static class Hot
{
    static long Simmer(long seed)
    {
        for (int i = 0; i < 200_000; i++)
            seed = seed * 31 + (seed >> 7);
        return seed;
    }

    static void Main()
    {
        System.Console.WriteLine("ready");
        for (long seed = 1; seed != 0;)
            seed = Simmer(seed) | 1;
    }
}
