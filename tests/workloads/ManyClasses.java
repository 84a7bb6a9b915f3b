/** A quiet JVM with 25,000 classes of ten methods each, and one busy thread. */
public class ManyClasses {
    static Copier copier;
    static long seed = 1;

    public static class Bean00000 {
        private int a, b, c;

        public int getA() { return a; }
        public int getB() { return b; }
        public int getC() { return c; }
        public void setA(int value) { a = value; }
        public void setB(int value) { b = value; }
        public void setC(int value) { c = value; }
        public int sum() { return a + b + c; }
        public int product() { return a * b * c; }
        public boolean isEmpty() { return sum() == 0; }
    }

    public static void main(String[] args) throws Exception {
        copier = new Copier(Bean00000.class);
        for (int i = 1; i <= 25_000; i++) {
            copier.copy(i);
        }
        Meter.repeat(() -> seed = Spin.burn(seed));
    }
}
