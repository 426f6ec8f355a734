import java.io.BufferedReader;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.util.function.LongUnaryOperator;

/** Does what each line of its input says, and answers "done LINE". Run with -Xbatch, so that hot means compiled. */
public class Subject {
    static long total;

    static long inner(long[] values, int index) {
        return values[index] * values[index + 1]; // inner
    }

    static long outer(long[] values) {
        long sum = 0;
        for (int i = 0; i < values.length - 1; i++) {
            sum += inner(values, i); // outer
        }
        return sum;
    }

    static double[][] \uD835\uDC9Cgr\u00F6\u00DFe(String name, int[] numbers, char letter) {
        return null;
    }

    static void heat() {
        LongUnaryOperator[] steps = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};
        long[] values = {1, 2, 3, 4, 5, 6, 7, 8};
        for (int i = 0; i < 100_000; i++) {
            total = steps[i % steps.length].applyAsLong(total + outer(values));
            \uD835\uDC9Cgr\u00F6\u00DFe("", null, 'x');
        }
    }

    public static class Passing implements Runnable {
        public void run() {
            total = total * 31 + 1;
        }
    }

    /** Each round compiles a new class and drops the last, so that new code takes the place of old. */
    static void churn() throws Exception {
        try (InputStream file = Subject.class.getResourceAsStream("Subject$Passing.class")) {
            byte[] bytes = file.readAllBytes();
            for (int round = 0; round < 60; round++) {
                Class<?> copy = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
                Runnable passing = (Runnable) copy.getConstructor().newInstance();
                for (int i = 0; i < 5000; i++) {
                    passing.run();
                }
                if (round % 3 == 0) {
                    System.gc();
                }
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            switch (line) {
                case "heat" -> heat();
                case "churn" -> churn();
                case "collect" -> System.gc();
                case "thread" -> {
                    Thread thread = new Thread(() -> total++, "short-lived \uD83E\uDDF5");
                    thread.start();
                    thread.join();
                }
                default -> { }
            }
            System.out.println("done " + line);
        }
    }
}
