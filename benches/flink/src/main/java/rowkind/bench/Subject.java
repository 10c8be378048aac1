package rowkind.bench;

import org.apache.flink.table.data.RowData;

/** What is measured. */
interface Subject {
  void take(int input, RowData row) throws Exception;

  default void watermark(long time) throws Exception {}

  /** Ends a mini-batch that is not full. */
  default void flush() throws Exception {}

  static Subject of(Workload workload, String plans, Answer answer) throws Exception {
    return switch (workload.work()) {
      case "debezium" -> Deserializers.debeziumJson(workload, answer);
      case "debezium-avro" -> Deserializers.debeziumAvro(workload, answer);
      default -> new KeyedOperator(Plan.read(plans, workload), workload.megabytes(), answer);
    };
  }
}
