import java.io.IOException;

/**
 * Goes from Java to C, to the C library, and back into Java. It loads its library only after
 * reading a line. The library also runs a thread that the JVM knows nothing of.
 */
public class Crossing {
    static native void descend();

    static native void startStranger();

    static void upcall() {
        Spin.sink = Spin.burn(Spin.sink);
    }

    public static void main(String[] args) throws IOException {
        System.out.println("ready");
        System.in.read();
        System.loadLibrary("crossing");
        if (args.length > 0) {
            startStranger();
        }
        System.out.println("loaded");
        while (true) {
            descend();
        }
    }
}
