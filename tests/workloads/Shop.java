import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.zip.GZIPOutputStream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * The service that `make demo` profiles: a web shop on loopback, with its own customers. It runs
 * until its input ends. Its bug is in Catalogue.matches.
 */
public class Shop {
    static final String[] STYLES = {"Classic", "Compact", "Folding", "Rugged", "Wireless"};
    static final String[] KINDS = {"kettle", "lamp", "backpack", "keyboard", "tent", "speaker"};

    static class Product {
        final String name;
        final BigDecimal price;
        final float[] taste = new float[96];

        Product(int id, Random random) {
            name = STYLES[id % STYLES.length] + " " + KINDS[id % KINDS.length] + " " + id;
            price = BigDecimal.valueOf(500 + random.nextInt(20_000), 2);
            for (int i = 0; i < taste.length; i++) {
                taste[i] = (float) random.nextGaussian();
            }
        }

        String toJson() {
            return String.format("{\"name\":\"%s\",\"price\":%s}", name, price);
        }
    }

    static class Catalogue {
        final List<Product> products = new ArrayList<>();

        Catalogue() {
            Random random = new Random(1);
            for (int id = 0; id < 1200; id++) {
                products.add(new Product(id, random));
            }
        }

        /** String.matches compiles the pattern again for every product. */
        static boolean matches(Product product, String word) {
            return product.name.matches("(?i)(\\w+ )?" + word + "(s|es)? [0-9]+");
        }

        List<Product> search(String word) {
            List<Product> found = new ArrayList<>();
            for (Product product : products) {
                if (matches(product, word)) {
                    found.add(product);
                }
            }
            found.sort(Comparator.comparing(product -> product.price));
            return found;
        }
    }

    static class Recommender {
        static double similarity(Product a, Product b) {
            double sum = 0;
            for (int i = 0; i < a.taste.length; i++) {
                sum += a.taste[i] * b.taste[i];
            }
            return sum;
        }

        static List<Product> similarTo(Product seen, List<Product> products) {
            return products.stream()
                    .filter(other -> similarity(seen, other) > 10)
                    .sorted(Comparator.comparingDouble(other -> -similarity(seen, other)))
                    .limit(20)
                    .collect(Collectors.toList());
        }
    }

    static class Checkout {
        static final BigDecimal TAX = new BigDecimal("1.19");

        static String invoice(List<Product> basket) {
            StringBuilder lines = new StringBuilder();
            for (Product product : basket) {
                BigDecimal gross = product.price.multiply(TAX).setScale(2, RoundingMode.HALF_EVEN);
                lines.append(String.format("%-30s %,10.2f%n", product.name, gross));
            }
            return lines + sign(lines.toString());
        }

        static String sign(String text) {
            try {
                Mac mac = Mac.getInstance("HmacSHA512");
                mac.init(new SecretKeySpec(new byte[32], "HmacSHA512"));
                byte[] signature = mac.doFinal(text.getBytes(StandardCharsets.UTF_8));
                return Base64.getEncoder().encodeToString(signature);
            } catch (GeneralSecurityException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    final Catalogue catalogue = new Catalogue();

    String search(int query) {
        return toJson(catalogue.search(KINDS[query % KINDS.length]));
    }

    String recommend(int id) {
        return toJson(Recommender.similarTo(catalogue.products.get(id), catalogue.products));
    }

    String checkout(int first) {
        return Checkout.invoice(catalogue.products.subList(first, first + 150));
    }

    static String toJson(List<Product> products) {
        return products.stream().map(Product::toJson).collect(Collectors.joining(",", "[", "]"));
    }

    static byte[] compress(String body) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream out = new GZIPOutputStream(bytes)) {
            out.write(body.getBytes(StandardCharsets.UTF_8));
        }
        return bytes.toByteArray();
    }

    static void respond(HttpExchange exchange, IntFunction<String> page) throws IOException {
        byte[] body = compress(page.apply(Integer.parseInt(exchange.getRequestURI().getQuery())));
        exchange.getResponseHeaders().set("Content-Encoding", "gzip");
        exchange.sendResponseHeaders(200, body.length);
        try (OutputStream out = exchange.getResponseBody()) {
            out.write(body);
        }
    }

    static void browse(InetSocketAddress shop) {
        String[] pages = {"/search?", "/recommend?", "/recommend?", "/checkout?"};
        Random random = new Random();
        byte[] buffer = new byte[8192];
        try {
            while (true) {
                String page = pages[random.nextInt(pages.length)] + random.nextInt(1000);
                URL url = new URL("http", shop.getHostString(), shop.getPort(), page);
                try (InputStream in = url.openConnection(Proxy.NO_PROXY).getInputStream()) {
                    while (in.read(buffer) >= 0) {
                        continue;
                    }
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static void main(String[] args) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        Shop shop = new Shop();
        HttpServer server =
                HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/search", exchange -> respond(exchange, shop::search));
        server.createContext("/recommend", exchange -> respond(exchange, shop::recommend));
        server.createContext("/checkout", exchange -> respond(exchange, shop::checkout));
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
        for (int i = 0; i < 2; i++) {
            new Thread(() -> browse(server.getAddress()), "customer-" + i).start();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            continue;
        }
        System.exit(0);
    }
}
