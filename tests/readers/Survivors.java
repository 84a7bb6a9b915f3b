import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketTimeoutException;
import java.nio.file.Paths;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import jdk.jfr.Recording;

/** Has the JDK record a wait in a native method, and list the same old objects twice. */
public class Survivors {
    static final List<long[]> KEPT = new ArrayList<>();

    static void leak() {
        for (int i = 0; i < 200; i++) {
            KEPT.add(new long[10_000]);
        }
    }

    static void listen() throws Exception {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            socket.setSoTimeout(600);
            socket.accept();
        } catch (SocketTimeoutException expected) {
            System.gc();
        }
    }

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ActiveSetting");
            recording.enable("jdk.NativeMethodSample").withPeriod(Duration.ofMillis(30));
            recording.enable("jdk.OldObjectSample").withStackTrace().with("cutoff", "0 ns");
            recording.start();
            leak();
            listen();
            recording.dump(Paths.get(args[0]));
            recording.dump(Paths.get(args[0]));
        }
    }
}
