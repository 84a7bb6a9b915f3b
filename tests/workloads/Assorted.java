/** For a second and a half, two threads compute, allocate and contend for one monitor. */
public class Assorted {
    static final class Gate {}

    static final Gate GATE = new Gate();
    static volatile Object sink;

    static long burn(long x) {
        for (int i = 0; i < 100_000; i++) {
            x = x * 6364136223846793005L + (x >>> 29) + 1;
        }
        return x;
    }

    static void work(long end) {
        while (System.nanoTime() < end) {
            synchronized (GATE) {
                long until = System.nanoTime() + 50_000_000;
                while (System.nanoTime() < until) {
                    sink = new byte[100_000 + (int) (burn(until) & 1)];
                }
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        long end = System.nanoTime() + 1_500_000_000;
        Thread other = new Thread(() -> work(end), "worker-1");
        other.start();
        work(end);
        other.join();
    }
}
