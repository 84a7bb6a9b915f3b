import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Compiles the same generated sources over and over, in memory, with this JDK's compiler. */
public class Javac {
    static final int CLASSES = 12;
    static final int METHODS = 10;

    /** Statements that between them reach inference, lambdas, flow analysis and lowering. */
    static final String[] STATEMENTS = {
        "total += items.stream().filter(i -> i.hashCode() > #).map(Object::toString)"
                + ".collect(Collectors.groupingBy(String::length)).size();",
        "for (Map.Entry<String, List<T>> e : index.entrySet()) {"
                + " if (e.getValue().size() > #) { total ^= e.getKey().length(); } }",
        "try (StringReader in = new StringReader(name + #)) { total += in.read(); }"
                + " catch (IOException | IllegalStateException e) { total--; }"
                + " finally { total++; }",
        "switch (name) { case \"a#\": total++; break; case \"b\": total *= #; default: total--; }",
        "switch (Kind.values()[total & 1]) { case LEFT: total += #; break; default: break; }",
        "items.sort(new Comparator<T>() {"
                + " @Override public int compare(T a, T b) { return a.compareTo(b) * #; } });",
        "index.computeIfAbsent(name + total + '#', key -> new ArrayList<>()).addAll(items);",
        "{ int[][] grid = new int[#][3]; for (int i = 0; i < grid.length; i++) {"
                + " grid[i][i % 3] = i < # ? total << 2 : Math.max(total, i); } }",
        "synchronized (this) { assert total != # : name; total += new Inner().twice(#L); }",
        "total += new Unit0<String>().method0(Arrays.asList(name, \"#\"), name);",
    };

    static String source(int number, Random random) {
        StringBuilder text = new StringBuilder("package generated;\n"
                + "import java.io.*; import java.util.*; import java.util.stream.*;\n"
                + "/** Generated. */\n"
                + "public class Unit" + number + "<T extends Comparable<? super T>> {\n"
                + "enum Kind { LEFT, RIGHT }\n"
                + "private final Map<String, List<T>> index = new HashMap<>();\n"
                + "private class Inner { long twice(Long x) { return x * 2 + index.size(); } }\n");
        for (int method = 0; method < METHODS; method++) {
            text.append("int method" + method + "(List<T> items, String name) {\nint total = 0;\n");
            for (int i = 0; i < 6; i++) {
                String statement = STATEMENTS[random.nextInt(STATEMENTS.length)];
                text.append(statement.replace("#", "" + (1 + random.nextInt(9)))).append('\n');
            }
            text.append("return total;\n}\n");
        }
        return text.append("}\n").toString();
    }

    static class MemoryFile extends SimpleJavaFileObject {
        final String text;

        MemoryFile(String name, Kind kind, String text) {
            super(URI.create("memory:/" + name + kind.extension), kind);
            this.text = text;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreErrors) {
            return text;
        }

        @Override
        public OutputStream openOutputStream() {
            return new ByteArrayOutputStream();
        }
    }

    public static void main(String[] args) {
        Random random = new Random(1);
        List<JavaFileObject> sources = new ArrayList<>();
        for (int i = 0; i < CLASSES; i++) {
            sources.add(new MemoryFile("Unit" + i, JavaFileObject.Kind.SOURCE, source(i, random)));
        }
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files = new ForwardingJavaFileManager<JavaFileManager>(
                compiler.getStandardFileManager(null, null, null)) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                    Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new MemoryFile(name, kind, null);
            }
        };
        List<String> options = Arrays.asList("-g", "-proc:none");
        Meter.repeat(() -> {
            if (!compiler.getTask(null, files, null, options, null, sources).call()) {
                throw new IllegalStateException("the generated sources do not compile");
            }
        });
    }
}
