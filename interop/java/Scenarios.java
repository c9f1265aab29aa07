import java.util.LinkedHashMap;
import java.util.Map;

/** A group of scenarios, in the order in which they run. */
abstract class Scenarios extends Checks {
    interface Scenario {
        void run(Bus bus) throws Exception;
    }

    final Map<String, Scenario> byId = new LinkedHashMap<>();

    void scenario(String id, Scenario scenario) {
        byId.put(id, scenario);
    }
}
