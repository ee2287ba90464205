// Words.java: a workload for the JVM. Counts seeded words in a hash map, and sorts them by count.
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

public class Words {
    public static void main(String[] arguments) {
        Random random = new Random(1);
        long total = 0;
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
            Map<String, Integer> counts = new HashMap<>();
            for (int i = 0; i < 50_000; i++)
                counts.merge(Integer.toString(random.nextInt(1 + random.nextInt(20_000)), 26), 1, Integer::sum);
            List<Map.Entry<String, Integer>> entries = new ArrayList<>(counts.entrySet());
            entries.sort(Map.Entry.comparingByValue());
            total += entries.get(entries.size() - 1).getValue();
        }
        System.out.println(total);
    }
}
