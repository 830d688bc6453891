import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.util.Properties;

/** Prints each change event as Kafka Connect would write it. Arguments are name=value settings. */
public class PrintChanges {
    public static void main(String[] arguments) {
        var settings = new Properties();
        for (var argument : arguments) {
            var parts = argument.split("=", 2);
            settings.setProperty(parts[0], parts[1]);
        }
        DebeziumEngine.create(Json.class)
            .using(settings)
            .notifying(event -> System.out.println("event\t" + event.key() + "\t" + event.value()))
            .build()
            .run();
    }
}
