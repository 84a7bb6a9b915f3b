import java.lang.management.ManagementFactory;
import java.util.Scanner;
import java.util.concurrent.locks.LockSupport;

/**
 * Waits for CPUs and collections. Arguments: how many threads are idle, how many always want a
 * CPU, and the milliseconds of CPU after which each of those hands over to a new thread (0: never).
 * The busy ones begin at the line "spin"; "collect" forces collections of a known heap.
 */
public class Contender {
    static Object[] kept;

    static void work(long lifeNs) {
        while (lifeNs == 0 || ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < lifeNs)
            for (int i = 0; i < 10000; i++)
                Crowd.sink++;
        new Thread(() -> work(lifeNs)).start();
    }

    public static void main(String[] args) {
        for (int i = 0; i < Integer.parseInt(args[0]); i++)
            Crowd.start("idle-" + i, Crowd::rest);
        long lifeNs = Long.parseLong(args[2]) * 1000000;
        Thread[] busy = new Thread[Integer.parseInt(args[1])];
        for (int i = 0; i < busy.length; i++)
            busy[i] = Crowd.start("busy-" + i, () -> {
                LockSupport.park();
                work(lifeNs);
            });
        ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        System.out.println("ready");
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); System.out.println("done")) {
            if (in.nextLine().equals("spin")) {
                for (Thread thread : busy)
                    LockSupport.unpark(thread);
                continue;
            }
            kept = new Object[500000];
            for (int i = 0; i < kept.length; i++)
                kept[i] = new byte[80];
            for (int i = 0; i < 4; i++)
                System.gc();
        }
    }
}
