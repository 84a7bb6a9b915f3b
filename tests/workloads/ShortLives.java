import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Does all its work in threads that each use 100 ms of CPU and end. */
public class ShortLives {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static void work() {
        while (THREADS.getCurrentThreadCpuTime() < 100_000_000) {
            Spin.sink = Spin.burn(Spin.sink);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("ready");
        for (int i = 0; ; i++) {
            Thread thread = new Thread(ShortLives::work, "a-short-lived-worker-\u00e9\ud83d\udd25-" + i);
            thread.start();
            thread.join();
        }
    }
}
