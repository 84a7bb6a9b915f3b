/** Does nothing, and exits at a line of input: by System.exit if it is "exit". */
public class Idler {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        if (System.in.read() == 'e') {
            System.exit(0);
        }
    }
}
