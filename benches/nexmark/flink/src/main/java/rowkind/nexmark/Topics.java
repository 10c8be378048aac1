package rowkind.nexmark;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.JsonFormatOptions.MapNullKeyMode;
import org.apache.flink.formats.json.JsonRowDataSerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The topics of a Kafka broker: one for the events of each table, and one for each result. */
final class Topics {
  final String broker;

  private final Map<String, Object> settings;

  Topics(String broker) {
    this.broker = broker;
    settings = Map.of("bootstrap.servers", broker, "isolation.level", "read_committed");
  }

  /** Writes the events of those tables that have no topic yet. */
  void fill(Set<Table> tables) throws Exception {
    Set<String> filled;
    try (Admin admin = Admin.create(settings)) {
      filled = admin.listTopics().names().get();
    }
    for (Table table : tables) {
      if (!filled.contains(table.sqlName())) {
        create(table.sqlName());
        write(table);
      }
    }
  }

  String createOutput() throws Exception {
    String topic = "results-" + UUID.randomUUID();
    create(topic);
    return topic;
  }

  /** The digest of the table that a topic's messages leave. The topic is deleted. */
  String takeAnswer(String topic) throws Exception {
    Answer answer = new Answer("rows");
    TopicPartition partition = new TopicPartition(topic, 0);
    var bytes = new ByteArrayDeserializer();
    try (Admin admin = Admin.create(settings);
        var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
      // Unlike the consumer's own end, this one includes a commit that the broker has yet to mark.
      var latest = Map.of(partition, OffsetSpec.latest());
      long end = admin.listOffsets(latest).partitionResult(partition).get().offset();
      consumer.assign(List.of(partition));
      consumer.seekToBeginning(List.of(partition));
      while (consumer.position(partition) < end) {
        consumer.poll(Duration.ofSeconds(1)).forEach(each -> answer.add(each.key(), each.value()));
      }
      admin.deleteTopics(List.of(topic)).all().get();
    }
    return answer.toString();
  }

  private void create(String topic) throws Exception {
    try (Admin admin = Admin.create(settings)) {
      admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1))).all().get();
    }
  }

  private void write(Table table) throws Exception {
    var json =
        new JsonRowDataSerializationSchema(
            table.type, TimestampFormat.SQL, MapNullKeyMode.FAIL, "null", true, false);
    json.open(null);
    var bytes = new ByteArraySerializer();
    try (Events events = new Events(Main.events, Set.of(table));
        var producer = new KafkaProducer<>(settings, bytes, bytes)) {
      while (!events.atEnd()) {
        for (RowData row : events.next().rows()) {
          producer.send(new ProducerRecord<>(table.sqlName(), json.serialize(row)));
        }
      }
    }
  }
}
