// Spends its time in one method, for ever.
public class Hot {
    static long simmer(long seed) {
        for (int i = 0; i < 200_000; i++)
            seed = seed * 31 + (seed >>> 7);
        return seed;
    }

    public static void main(String[] args) {
        System.out.println("ready");
        for (long seed = 1; seed != 0; )
            seed = simmer(seed) | 1;
    }
}
