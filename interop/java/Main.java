import java.util.List;

/**
 * Runs the scenarios of ../scenarios.json through azure-messaging-servicebus. Arguments name the
 * ones to run.
 */
public class Main {
    public static void main(String[] args) {
        var chosen = List.of(args);
        var groups = List.of(
                new QueueScenarios(),
                new MessageScenarios(),
                new TimeScenarios(),
                new TopicScenarios(),
                new SessionScenarios(),
                new RoutingScenarios(),
                new TransactionScenarios(),
                new ErrorScenarios(),
                new AdministrationScenarios(),
                new ConnectionScenarios());
        for (var group : groups) {
            group.byId.forEach((id, scenario) -> {
                if (chosen.contains(id)) report(id, scenario);
            });
        }
        System.exit(0);
    }

    private static void report(String id, Scenarios.Scenario scenario) {
        try (var bus = new Bus(id)) {
            scenario.run(bus);
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace(System.out);
            System.out.println("FAILED " + id);
            return;
        }
        System.out.println("PASSED " + id);
    }
}
