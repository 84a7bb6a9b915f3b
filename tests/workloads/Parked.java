import java.util.concurrent.locks.LockSupport;

/** 2,000 threads that do nothing, for the wall-clock benchmark. */
public class Parked {
    public static void main(String[] args) {
        for (int i = 0; i < 2000; i++) {
            Waiting.start("parked-" + i, LockSupport::park);
        }
        Meter.repeat(() -> LockSupport.parkNanos(100_000_000));
    }
}
