package rowkind.nexmark;

import java.util.List;
import org.apache.flink.configuration.Configuration;

/**
 * A line that asks for one job: {@code PROGRAM QUERY CHECK FLAG...}.
 *
 * <p>The program is {@code sql}, {@code source} for the query's source alone, {@code kafka} for the
 * query between two topics, or {@code plan}, which only answers with the compiled plan. CHECK is as
 * in answer.h. The driver's class {@code Job} has the flags.
 */
record Command(String program, String query, String check, List<String> flags) {
  static Command parse(String line) {
    List<String> words = List.of(line.split(" "));
    return new Command(words.get(0), words.get(1), words.get(2), words.subList(3, words.size()));
  }

  boolean has(String flag) {
    return flags.contains(flag);
  }

  /** The value of a flag that is given as {@code FLAG=VALUE}. */
  String valueOf(String flag) {
    String given = flags.stream().filter(each -> each.startsWith(flag)).findFirst().orElseThrow();
    return given.substring(flag.length() + 1);
  }

  Configuration settings() {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("restart-strategy.type", "none");
    settings.setString("table.local-time-zone", "UTC");
    settings.setString("rowkind.enabled", Boolean.toString(has("--plug-in")));
    settings.setString("state.backend.type", has("--rocksdb") ? "rocksdb" : "hashmap");
    settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
    if (has("--mini-batch")) {
      settings.setString("table.exec.mini-batch.enabled", "true");
      settings.setString("table.exec.mini-batch.allow-latency", "2 s");
      settings.setString("table.exec.mini-batch.size", "50000");
    }
    if (has("--checkpoints")) {
      // Run triggers its checkpoints itself, so that a slower job does not get more of them.
      settings.setString("execution.checkpointing.interval", isKafka() ? "10 s" : "10000 d");
      settings.setString("execution.checkpointing.incremental", "true");
      settings.setString("execution.checkpointing.dir", Main.checkpoints().toUri().toString());
    }
    return settings;
  }

  boolean isKafka() {
    return program.equals("kafka");
  }
}
