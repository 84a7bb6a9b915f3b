import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Takes its arguments as steps, and prints each when it is done. "early=2" and "late=2" spend that
 * many seconds of CPU, by the kernel's count, in a method of that name. "sampled" waits for a
 * profiler, "line" for input and "sleep=2" for the clock. "hoard=64" takes that many megabytes
 * outside the heap, "crash" faults, and "exit=3" exits. After the last step it idles.
 */
public class Script {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final List<ByteBuffer> HOARD = new ArrayList<>();
    static volatile long sink;

    static void spend(double seconds) {
        long until = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (THREADS.getCurrentThreadCpuTime() < until) {
            sink = Spin.burn(Spin.burn(sink));
        }
    }

    static void early(double seconds) {
        spend(seconds);
    }

    static void late(double seconds) {
        spend(seconds);
    }

    static void hoard(double megabytes) {
        for (int i = 0; i < megabytes; i++) {
            HOARD.add(ByteBuffer.allocateDirect(1 << 20));
        }
    }

    static boolean hasTimers() throws IOException {
        try (InputStream timers = new FileInputStream("/proc/self/timers")) {
            return timers.read() >= 0;
        }
    }

    static void crash() throws ReflectiveOperationException {
        Field unsafe = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        unsafe.setAccessible(true);
        unsafe.getType().getMethod("freeMemory", long.class).invoke(unsafe.get(null), 16L);
    }

    public static void main(String[] steps) throws Exception {
        System.out.println("ready");
        for (String step : steps) {
            String[] parts = step.split("=");
            double amount = parts.length > 1 ? Double.parseDouble(parts[1]) : 0;
            switch (parts[0]) {
                case "sampled":
                    while (!hasTimers()) {
                        Thread.sleep(20);
                    }
                    break;
                case "line": System.in.read(); break;
                case "sleep": Thread.sleep((long) (amount * 1000)); break;
                case "early": early(amount); break;
                case "late": late(amount); break;
                case "hoard": hoard(amount); break;
                case "crash": crash(); break;
                case "exit": System.exit((int) amount); break;
                default: throw new IllegalArgumentException(step);
            }
            System.out.println("done " + step);
        }
        Thread.sleep(Long.MAX_VALUE);
    }
}
