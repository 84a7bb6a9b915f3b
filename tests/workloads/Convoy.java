import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Eight threads that do little but pass a fair lock and a monitor between them. */
public class Convoy {
    static final Lock LOCK = new ReentrantLock(true);
    static final Object MONITOR = new Object();
    static final LongAdder TURNS = new LongAdder();
    static long counted;

    static void takeTurn(int depth) {
        if (depth > 0) {
            takeTurn(depth - 1);
            return;
        }
        LOCK.lock();
        try {
            Spin.sink++;
        } finally {
            LOCK.unlock();
        }
        synchronized (MONITOR) {
            Thread.yield();
        }
        TURNS.increment();
    }

    /** An operation is a thousand turns. */
    public static void main(String[] args) {
        for (int i = 0; i < 8; i++) {
            Waiting.start("convoy-" + i, () -> takeTurn(30));
        }
        Meter.repeat(() -> {
            for (counted += 1000; TURNS.sum() < counted; ) {
                LockSupport.parkNanos(10_000_000);
            }
        });
    }
}
