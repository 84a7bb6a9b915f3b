/** Burns one core until it is killed. */
public class Spin {
    static volatile long sink;

    static long burn(long x) {
        for (int i = 0; i < 100_000; i++) {
            x = x * 6364136223846793005L + 1442695040888963407L;
            x ^= x >>> 29;
        }
        return x;
    }

    public static void main(String[] args) {
        System.out.println("ready");
        while (true) {
            sink = burn(sink);
        }
    }
}
