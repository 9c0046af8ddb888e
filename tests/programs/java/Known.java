package known;

import java.lang.management.ManagementFactory;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Work whose stacks are known. It warms up, prints a line, and then runs for each byte of its input.
 * Arguments: the name of the work, and the milliseconds of CPU time to warm up and to run.
 */
public class Known {
    static long state;
    static volatile int turns = 1000;

    /* 75 to 25, in two methods. */
    static void major() { long s = state; for (int i = 0; i < 600; i++) s = (s + i) % 1000003; state = s; }
    static void minor() { long s = state; for (int i = 0; i < 200; i++) s = (s + i) % 1000003; state = s; }
    static void handle() { major(); minor(); }
    static void split() { for (int i = 0; i < 20; i++) handle(); }

    /* The same in two lines of one method. */
    static void lines() {
        long s = state;
        for (int i = 0; i < 600; i++) s = (s + i) % 1000003; // major line
        for (int i = 0; i < 200; i++) s = (s + i) % 1000003; // minor line
        state = s;
    }

    /* Once these are inlined, nothing tells them from each other or from their caller. */
    static long thrice(long s) { return ((s % 1000003 + 7) % 100003 + 11) % 10007; }
    static long once(long s) { return (s + 13) * 31 % 1009; }
    static void traceless() {
        long s = state;
        for (int i = 0; i < turns; i++) s = once(thrice(s));
        state = s;
    }

    /* Calls of about 10 microseconds in random order. In a true stack, all the digits agree. */
    interface Path { void outer(); }
    static class Path0 implements Path { public void outer() { middle0(); } }
    static class Path1 implements Path { public void outer() { middle1(); } }
    static class Path2 implements Path { public void outer() { middle2(); } }
    static class Path3 implements Path { public void outer() { middle3(); } }
    static void middle0() { inner0(); }
    static void middle1() { inner1(); }
    static void middle2() { inner2(); }
    static void middle3() { inner3(); }
    static void inner0() { long s = state; for (int i = turns; i > 0; i--) s = (s + i) % 1009; state = s; }
    static void inner1() { long s = state; for (int i = turns; i > 0; i--) s = (s + i) % 1013; state = s; }
    static void inner2() { long s = state; for (int i = turns; i > 0; i--) s = (s + i) % 1019; state = s; }
    static void inner3() { long s = state; for (int i = turns; i > 0; i--) s = (s + i) % 1021; state = s; }
    static final Path[] PATHS = { new Path0(), new Path1(), new Path2(), new Path3() };
    static void paths() {
        for (int i = 0; i < 8; i++) PATHS[ThreadLocalRandom.current().nextInt(PATHS.length)].outer();
    }

    /* Next to nothing but prologues, epilogues and the stubs in between. */
    static class Hop0 implements Path { public void outer() { hop0(); } }
    static class Hop1 implements Path { public void outer() { hop1(); } }
    static class Hop2 implements Path { public void outer() { hop2(); } }
    static void hop0() { land0(); }
    static void hop1() { land1(); }
    static void hop2() { land2(); }
    static void land0() { state++; }
    static void land1() { state += 2; }
    static void land2() { state += 3; }
    static final Path[] HOPS = { new Hop0(), new Hop1(), new Hop2() };
    static void calls() { for (int i = 0; i < 300; i++) HOPS[i % 3].outer(); }

    static void descend(int depth) {
        if (depth > 1) descend(depth - 1);
        else for (int i = 0; i < 10; i++) inner0();
    }

    /* It works for a while, and then calls up(). */
    static native void down(int turns);
    static void up() { inner0(); }

    /* Loading the subclass deoptimises the compiled frame that waits for the call. */
    static class Shape { void draw() { inner1(); } }
    static class Square extends Shape { void draw() { inner2(); } }
    static Shape shape = new Shape();
    static boolean isWarm;
    static void subclass() throws Exception {
        if (!isWarm) return;
        shape = (Shape) Class.forName("known.Known$Square").getDeclaredConstructor().newInstance();
        for (int i = 0; i < 30000; i++) inner0();
    }
    static void invalidated() throws Exception {
        subclass(); // waiting line
        shape.draw();
    }

    /* Allocation, copying and exceptions call stubs and the JVM. */
    static Object kept;
    static void fail() { throw new IllegalStateException(); }
    static void runtime() {
        kept = ((byte[]) (kept = new byte[100000])).clone();
        try { fail(); } catch (IllegalStateException e) { kept = e; }
        state += System.nanoTime();
    }

    static void nap() throws Exception { Thread.sleep(500); }

    /* When a virtual thread goes on after a yield, most of a deep stack stays on the heap. */
    static void yielding(int depth) {
        if (depth > 1) yielding(depth - 1);
        else for (int i = 0; i < 4000; i++) { paths(); if (i == 2000) Thread.yield(); }
    }
    static void virtual() throws Exception {
        Runnable task = () -> yielding(300);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }

    static void step(String work) throws Exception {
        switch (work) {
        case "split": split(); break;
        case "lines": lines(); break;
        case "traceless": traceless(); break;
        case "paths": paths(); break;
        case "calls": calls(); break;
        case "deep": descend(500); break;
        case "jni": down(turns); break;
        case "deopt": invalidated(); break;
        case "runtime": runtime(); break;
        case "lambda": ((Runnable) () -> inner0()).run(); break;
        case "nap": nap(); break;
        case "virtual": virtual(); break;
        default: throw new IllegalArgumentException(work);
        }
    }

    static long cpuTime() { return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(); }

    /* The CPU's clock is slow to read, so the wall clock says when to look at it. */
    static void run(String work, long milliseconds) throws Exception {
        boolean waits = work.equals("nap") || work.equals("virtual");
        long left = milliseconds * 1000000, goal = cpuTime() + left;
        for (; left > 0; left = waits ? 0 : goal - cpuTime())
            for (long end = System.nanoTime() + left; System.nanoTime() < end;) step(work);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("jni")) System.loadLibrary("jni_calls");
        run(arguments[0], Long.parseLong(arguments[1]));
        isWarm = true;
        for (System.out.println(); System.in.read() >= 0; System.out.println("done"))
            run(arguments[0], Long.parseLong(arguments[2]));
    }
}
