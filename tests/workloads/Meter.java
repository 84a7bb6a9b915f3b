import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;

/** Repeats a benchmark's operation, and answers each line of input with how many are done. */
final class Meter {
    private static volatile long operations;

    private static void answer() {
        try (BufferedReader in = new BufferedReader(new InputStreamReader(System.in))) {
            for (String question; (question = in.readLine()) != null; ) {
                System.out.println(question + " " + operations + " done");
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        Runtime.getRuntime().halt(0);
    }

    /** Runs until the input ends. */
    static void repeat(Runnable operation) {
        Thread answers = new Thread(Meter::answer, "meter");
        answers.setDaemon(true);
        answers.start();
        System.out.println("ready");
        while (true) {
            operation.run();
            operations++;
        }
    }
}
