import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Three threads wait for a monitor, 100 ms at a time or more, and one waits for a ReentrantLock,
 * about 2 ms at a time, at every moment. Beside them are threads that only wait for work.
 */
public class Contended {
    static final class Ledger {}

    static final Ledger LEDGER = new Ledger();
    static final Lock LOCK = new ReentrantLock(true);

    static void post() throws InterruptedException {
        synchronized (LEDGER) {
            Thread.sleep(100);
        }
    }

    static void audit() {
        LOCK.lock();
        try {
            LockSupport.parkNanos(2_000_000);
            for (long end = System.nanoTime() + 200_000; System.nanoTime() < end; ) {
                Spin.sink++;
            }
        } finally {
            LOCK.unlock();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(8);
        for (int i = 0; i < 8; i++) {
            pool.execute(() -> {});
        }
        for (int i = 0; i < 4; i++) {
            Waiting.start("poster-" + i, Contended::post);
        }
        for (int i = 0; i < 2; i++) {
            Waiting.start("auditor-" + i, Contended::audit);
        }
        Thread.sleep(100);
        System.out.println("ready");
        new CountDownLatch(1).await();
    }
}
