package known;

import java.io.InputStream;
import java.util.function.IntUnaryOperator;

/**
 * Each phase runs a class of its own, which is unloaded afterwards, so that the next one gets its
 * addresses. The classes differ only in their names. It prints when each phase was over.
 */
public class Churn extends ClassLoader {
    public static class PhaseX implements IntUnaryOperator {
        public int applyAsInt(int x) { for (int i = 0; i < 10000; i++) x = x * 31 + i; return x; }
    }

    static void run(byte[] original, char letter) throws Exception {
        byte[] code = new String(original, "ISO-8859-1").replace("PhaseX", "Phase" + letter)
                .getBytes("ISO-8859-1");
        Class<?> type = new Churn().defineClass(null, code, 0, code.length);
        IntUnaryOperator work = (IntUnaryOperator) type.getConstructor().newInstance();
        for (long end = Known.cpuTime() + 50000000; Known.cpuTime() < end;)
            for (int i = 0; i < 10; i++) work.applyAsInt(i);
    }

    public static void main(String[] arguments) throws Exception {
        InputStream file = Churn.class.getResourceAsStream("Churn$PhaseX.class");
        byte[] original = new byte[file.available()];
        new java.io.DataInputStream(file).readFully(original);
        for (char letter = 'A'; letter <= 'H'; letter++) {
            run(original, letter);
            System.out.println(System.nanoTime());
            Thread.sleep(Long.getLong("pause", 0));
            System.gc();
            System.gc();
        }
    }
}
