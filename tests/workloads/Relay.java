/** Four threads at a time, each of which sleeps 100 ms under its own name's method and ends. */
public class Relay {
    static void rest() {
        try {
            Thread.sleep(100);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void left() {
        rest();
    }

    static void right() {
        rest();
    }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("ready");
        for (int lap = 0; ; lap++) {
            Thread[] team = new Thread[4];
            for (int i = 0; i < team.length; i++) {
                team[i] = (i + lap) % 4 == 0 ? new Thread(Relay::left, "left")
                                             : new Thread(Relay::right, "right");
                team[i].start();
            }
            for (Thread thread : team) {
                thread.join();
            }
        }
    }
}
