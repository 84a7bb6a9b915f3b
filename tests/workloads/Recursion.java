/** Burns CPU under as many frames as its argument says; given 0, overflows its stack for ever. */
public class Recursion {
    static long dive(int left) {
        return left == 1 ? Spin.burn(Spin.sink) : dive(left - 1) + 1;
    }

    public static void main(String[] args) {
        System.out.println("ready");
        while (true) {
            try {
                Spin.sink = dive(Integer.parseInt(args[0]));
            } catch (StackOverflowError expected) {
                Spin.sink++;
            }
        }
    }
}
