import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.StackTrace;

/** The pairs of writer.c for JFR, run as paced.h says. `begin PATH` and `end` enclose a recording. */
public class JfrWriter {
    @Name("bench.Pair")
    @StackTrace(false)
    static class Pair extends Event {
        long first;
        long second;
    }

    static void writePairs(long index, long end) {
        for (; index < end; index++) {
            Pair pair = new Pair();
            pair.first = index;
            pair.second = index * 40503 & 0xffff;
            pair.commit();
        }
    }

    static long runPaced(long count, long burst, long pauseUs) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long cpu = 0;
        for (long index = 0; index < count; index += burst) {
            long before = threads.getCurrentThreadCpuTime();
            writePairs(index, Math.min(index + burst, count));
            cpu += threads.getCurrentThreadCpuTime() - before;
            LockSupport.parkNanos(pauseUs * 1000);
        }
        return cpu;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Recording recording = null;
        System.out.println("{}");
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            long cpu = 0;
            if (words[0].equals("begin")) {
                recording = new Recording();
                recording.enable(Pair.class).withoutStackTrace();
                recording.setDestination(Path.of(line.substring("begin ".length())));
                recording.start();
            } else if (words[0].equals("end")) {
                recording.stop();
                recording.close();
            } else {
                cpu = runPaced(Long.parseLong(words[1]), Long.parseLong(words[2]), Long.parseLong(words[3]));
            }
            System.out.println("{\"cpu_ns\":" + cpu + "}");
        }
    }
}
