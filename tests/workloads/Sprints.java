import java.lang.management.ManagementFactory;

/**
 * Threads that each use 100 ms of CPU and seldom ask how much. On a busy machine, asking lets the
 * scheduler switch a thread out between ticks, so that its CPU timer is hardly ever looked at.
 */
public class Sprints {
    static void sprint() {
        for (long left = 100_000_000; left > 2_000_000;
             left = 102_000_000 - ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime()) {
            for (long end = System.nanoTime() + left; System.nanoTime() < end; ) {
                Spin.sink = Spin.burn(Spin.sink);
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("ready");
        while (true) {
            Thread runner = new Thread(Sprints::sprint);
            runner.start();
            runner.join();
        }
    }
}
