import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import org.apache.kafka.common.serialization.*;
import org.springframework.context.annotation.*;
import org.springframework.kafka.annotation.*;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.*;

/** Obeys the lines "join NAME", "leave NAME" and "send VALUE...", and prints "NAME VALUE" for each record. */
public class Application {
    static final String BROKERS = System.getProperty("brokers");

    @Configuration
    @EnableKafka
    public static class Consuming {
        @Bean
        ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory() {
            Map<String, Object> settings = Map.of(
                "bootstrap.servers", BROKERS,
                "auto.offset.reset", "earliest",
                "heartbeat.interval.ms", System.getProperty("paceMs"));
            var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
            factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(settings, new StringDeserializer(), new StringDeserializer()));
            return factory;
        }
    }

    public record Member(String name) {
        @KafkaListener(topics = "${topic}", groupId = "${group}")
        public void receive(String value) {
            System.out.println(name + " " + value);
        }
    }

    public static void main(String[] unused) throws Exception {
        var template = new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(
            Map.of("bootstrap.servers", BROKERS), new StringSerializer(), new StringSerializer()));
        var members = new HashMap<String, AnnotationConfigApplicationContext>();
        var commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            var words = List.of(line.split(" "));
            switch (words.get(0)) {
                case "join" -> {
                    var context = new AnnotationConfigApplicationContext();
                    context.register(Consuming.class);
                    context.registerBean(Member.class, () -> new Member(words.get(1)));
                    context.refresh();
                    members.put(words.get(1), context);
                }
                case "leave" -> members.remove(words.get(1)).close();
                case "send" -> words.stream().skip(1).forEach(value -> template.send(System.getProperty("topic"), value, value));
                default -> throw new IllegalArgumentException(line);
            }
        }
        System.exit(0);
    }
}
