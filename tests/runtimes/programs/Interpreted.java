import java.util.function.LongUnaryOperator;

/** A thread that is busy and one that sleeps, each some calls deep, until the input ends. */
public class Interpreted {
    static volatile long total;

    static long spin(long value) {
        for (int i = 0; i < 100_000; i++) value = value * 31 + i; // spin
        return value;
    }

    static void work() {
        LongUnaryOperator step = x -> spin(x);
        while (true) {
            //
            //
            //
            //
            //
            //
            // The line table has a long row for a step of eight lines or more.
            total = step.applyAsLong(total); // work
        }
    }

    static void rest() {
        try {
            Thread.sleep(1_000_000);
        } catch (InterruptedException e) {
            total = 0;
        }
    }

    static void start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) throws Exception {
        start("working", Interpreted::work);
        start("resting", Interpreted::rest);
        System.out.println("started");
        System.in.read();
    }
}
