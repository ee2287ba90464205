import java.util.ArrayList;
import java.util.List;

/** Compiled code that meets a null pointer, a stack overflow and the collector, in several threads. */
public class Churn {
    static int length(int[] array) {
        return array.length;
    }

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static long churn() {
        long sum = 0;
        for (int i = 0; i < 60_000; i++) {
            try {
                sum += length(i % 20_000 == 19_999 ? null : new int[i % 50]);
            } catch (NullPointerException expected) {
                sum -= 1;
            }
        }
        return sum;
    }

    public static void main(String[] arguments) throws InterruptedException {
        long[] sums = new long[3];
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < sums.length; i++) {
            int slot = i;
            threads.add(new Thread() {
                @Override
                public void run() {
                    sums[slot] = churn();
                }
            });
            threads.get(i).start();
        }
        System.gc();
        for (Thread thread : threads)
            thread.join();
        try {
            descend(0);
        } catch (StackOverflowError expected) {
            System.out.println(sums[0] + sums[1] + sums[2]);
        }
    }
}
