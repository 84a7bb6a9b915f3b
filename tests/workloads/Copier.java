import java.io.DataInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;

/** Makes distinct classes from one whose name ends in 00000, by changing that number. */
final class Copier extends ClassLoader {
    private final String name;
    private final String template;

    Copier(Class<?> original) throws IOException {
        name = original.getName();
        try (DataInputStream in =
                new DataInputStream(original.getResourceAsStream(name + ".class"))) {
            byte[] bytes = new byte[in.available()];
            in.readFully(bytes);
            template = new String(bytes, StandardCharsets.ISO_8859_1);
        }
    }

    /** A new class, initialised. It lives as long as this loader. */
    Class<?> copy(int number) throws ClassNotFoundException {
        String newName = name.replace("00000", String.format("%05d", number));
        byte[] bytes = template.replace(name, newName).getBytes(StandardCharsets.ISO_8859_1);
        return Class.forName(defineClass(newName, bytes, 0, bytes.length).getName(), true, this);
    }
}
