/** Stacks 150 calls deep. Each call goes through an interface to any of 1,024 classes. */
public class Megamorphic {
    public static final Step[] STEPS = new Step[1024];
    static long seed = 1;

    public interface Step {
        long take(long x, int left);
    }

    public static class Step00000 implements Step {
        @Override
        public long take(long x, int left) {
            if (left == 0) {
                return work(x);
            }
            x = x * 6364136223846793005L + 1442695040888963407L;
            return STEPS[(int) (x >>> 54)].take(x, left - 1) + 1;
        }
    }

    /** Long enough that most samples are at full depth. */
    public static long work(long x) {
        for (int i = 0; i < 50_000; i++) {
            x = x * 31 + (x >>> 17);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Copier copier = new Copier(Step00000.class);
        for (int i = 0; i < STEPS.length; i++) {
            STEPS[i] = (Step) copier.copy(i + 1).getConstructor().newInstance();
        }
        Meter.repeat(() -> seed = STEPS[0].take(seed, 149));
    }
}
