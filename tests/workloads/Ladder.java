import java.io.IOException;
import java.io.Serializable;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Calls rung0 to rung9 in order, and each rung from the one before and nowhere else, so a missing
 * or extra frame shows. The rungs are short and differ in how they call and what they do, which
 * keeps the processor in prologues, stubs, adapters, barriers and the runtime.
 */
public class Ladder {
    interface Step {
        long up(int n);
    }

    static class Left implements Step, Serializable {
        private static final long serialVersionUID = 1;

        public long up(int n) {
            return rung2(n, 1, 2, 3, 4, 5, 6, 7, 8.0);
        }
    }

    static class Middle implements Step, Cloneable {
        public long up(int n) {
            return rung2(n, 2, 3, 4, 5, 6, 7, 8, 9.0);
        }
    }

    static class Right implements Step {
        public long up(int n) {
            return rung2(n, 3, 4, 5, 6, 7, 8, 9, 1.0);
        }
    }

    static final Step[] STEPS = {new Left(), new Middle(), new Right()};
    static final Object[] KEPT = new Object[1 << 16];
    static final byte[] FROM = new byte[512];
    static final byte[] TO = new byte[512];
    static final RuntimeException FAILURE = new IllegalStateException();
    static MethodHandle handle;
    static long sink;

    static long rung0(int n) {
        return rung1(n) + 1;
    }

    static long rung1(int n) {
        return STEPS[n % 3].up(n) + 1;
    }

    static long rung2(int n, int a, int b, int c, int d, int e, int f, int g, double h) {
        return rung3(n) + a + b + c + d + e + f + g + (long) h;
    }

    static synchronized long rung3(int n) {
        System.arraycopy(FROM, 0, TO, n & 7, n & 255);
        return rung4(n) + 1;
    }

    static long rung4(int n) {
        Object old = KEPT[n * 31 & 0xffff];
        KEPT[n & 0xffff] = n % 2 == 0 ? new long[n & 15] : new Object[] {STEPS[n % 3]};
        return rung5(n) + (old instanceof Serializable ? 1 : 2);
    }

    static long rung5(int n) {
        try {
            return (long) handle.invokeExact(n);
        } catch (Throwable expected) {
            return 0;
        }
    }

    static long rung6(int n) {
        return rung7(n) + (n % 16 == 0 ? System.nanoTime() : 0);
    }

    static long rung7(int n) {
        return rung8(n) + (n % 8 == 0 ? (long) Math.sin(n) + new Object().hashCode() : 0);
    }

    static long rung8(int n) {
        return rung9(n) + (STEPS[n % 3] instanceof Cloneable ? 1 : 0);
    }

    static long rung9(int n) {
        if (n % 256 == 0) {
            throw FAILURE;
        }
        return n;
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        handle = MethodHandles.lookup().findStatic(Ladder.class, "rung6",
                MethodType.methodType(long.class, int.class));
        System.out.println("ready");
        System.in.read();
        for (int n = 0; ; n = n + 1 & Integer.MAX_VALUE) {
            sink += rung0(n);
        }
    }
}
