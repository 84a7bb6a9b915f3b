import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketTimeoutException;
import java.util.concurrent.locks.LockSupport;

/** One thread in each state, one that sleeps 70:30 under two look-alike callers, and idlers. */
public class Waiting {
    interface Job {
        void run() throws InterruptedException, IOException;
    }

    static final Object HELD = new Object();

    static void start(String name, Job job) {
        Thread thread = new Thread(null, () -> {
            try {
                while (true) {
                    job.run();
                }
            } catch (InterruptedException | IOException e) {
                e.printStackTrace();
            }
        }, name, 256 << 10);
        thread.start();
    }

    static void nap(long ms) throws InterruptedException {
        Thread.sleep(ms);
    }

    static void seventy(long unit) throws InterruptedException {
        nap(7 * unit);
    }

    static void thirty(long unit) throws InterruptedException {
        nap(3 * unit);
    }

    static void timeOut(ServerSocket server) throws IOException {
        long start = System.nanoTime();
        try {
            server.accept();
        } catch (SocketTimeoutException expected) {
            System.out.println("timed out after " + (System.nanoTime() - start) / 1_000_000);
        }
    }

    /** The arguments are the number of idlers, and whether one thread burns CPU. */
    public static void main(String[] args) throws InterruptedException, IOException {
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            start("idler-" + i, LockSupport::park);
        }
        if (args.length > 1) {
            start("runner", () -> Spin.sink = Spin.burn(Spin.sink));
        }
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        server.setSoTimeout(2000);
        start("acceptor", () -> timeOut(server));
        start("parker", LockSupport::park);
        start("waiter", () -> {
            synchronized (server.getClass()) {
                server.getClass().wait();
            }
        });
        start("alternator", () -> {
            seventy(30);
            thirty(30);
        });
        synchronized (HELD) {
            start("entrant", () -> {
                synchronized (HELD) {
                    HELD.notify();
                }
            });
            Thread.sleep(100);
            System.out.println("ready");
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
