import java.io.IOException;

/**
 * Spends 60, 30 and 10 percent of its time in three methods. With the argument "wait" it stays
 * cold until it reads a line. Prints "warm" once the JIT has had time.
 */
public class Split {
    static long sink;

    static long sixty(long x) {
        for (int i = 0; i < 600; i++) {
            x = (x ^ x >>> 29) * 6364136223846793005L;
        }
        return x;
    }

    static long thirty(long x) {
        for (int i = 0; i < 300; i++) {
            x = (x ^ x >>> 29) * 6364136223846793005L;
        }
        return x;
    }

    static long ten(long x) {
        for (int i = 0; i < 100; i++) {
            x = (x ^ x >>> 29) * 6364136223846793005L;
        }
        return x;
    }

    static long round(long x) {
        return ten(thirty(sixty(x)));
    }

    static void batch() {
        long x = sink | 1;
        for (int i = 0; i < 100; i++) {
            x = round(x);
        }
        sink = x;
    }

    public static void main(String[] args) throws IOException {
        System.out.println("ready");
        if (args.length > 0) {
            System.in.read();
        }
        for (int i = 0; ; i++) {
            batch();
            if (i == 4000) {
                System.out.println("warm");
            }
        }
    }
}
