import java.lang.reflect.Method;

/** Virtual threads that yield on the way down 200 calls, and work after each resume. */
public class Frozen {
    static long work(long x) {
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            for (int j = 0; j < 5_000; j++) {
                x = (x ^ x >>> 29) * 6364136223846793005L;
            }
        }
        return x;
    }

    static long odd(int left, long a, long b, long c, long d, long e, long f, long g) {
        return even(left - 1, a + b + c + d + e + f + g) + 1;
    }

    static long even(int left, long x) {
        if (left % 50 == 0) {
            Thread.yield();
        }
        return (left == 0 ? work(x) : odd(left - 1, x, 1, 2, 3, 4, 5, 6)) + 1;
    }

    static void live() {
        while (true) {
            Spin.sink = even(200, Spin.sink);
            Ladder.KEPT[(int) Spin.sink & 255] = new byte[50_000];
        }
    }

    public static void main(String[] args) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 20; i++) {
            start.invoke(null, (Runnable) Frozen::live);
        }
        Thread.sleep(Long.MAX_VALUE);
    }
}
