package rowkind.nexmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;

/**
 * A Flink cluster in one JVM, which runs a job for each {@link Command} that it reads.
 *
 * <p>A job first prints where it runs. It then plays a round for each line that it reads, and
 * prints a line after each. Its last line has the answer, if one was asked for.
 */
final class Main {
  static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in, UTF_8));

  static Path events;
  static MiniCluster cluster;

  private Main() {}

  /** The arguments are the file of events and the size of the managed memory. */
  public static void main(String[] arguments) {
    try {
      events = Path.of(arguments[0]);
      cluster = startCluster(arguments[1]);
      for (String line; (line = INPUT.readLine()) != null; ) {
        Command command = Command.parse(line);
        System.out.println(
            command.isKafka() ? KafkaRun.execute(command) : new Run(command).execute());
      }
      System.exit(0);
    } catch (Exception | Error error) {
      // The cluster's threads would keep the JVM alive.
      error.printStackTrace();
      System.exit(1);
    }
  }

  static Path checkpoints() {
    return events.resolveSibling("checkpoints");
  }

  /** Prints {@code native} if the job has an operator of the plug-in, and else {@code java}. */
  static void announce(JobGraph job) {
    boolean isNative =
        Arrays.stream(job.getVerticesAsArray())
            .anyMatch(task -> task.getName().contains("rowkind"));
    System.out.println(isNative ? "native" : "java");
  }

  private static MiniCluster startCluster(String managedMemory) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("rest.bind-address", "127.0.0.1");
    settings.setString("rest.bind-port", "0");
    settings.setString("jobmanager.bind-host", "127.0.0.1");
    settings.setString("taskmanager.bind-host", "127.0.0.1");
    settings.setString("taskmanager.memory.managed.size", managedMemory);
    // A large heap takes long to collect on one core.
    settings.setString("heartbeat.timeout", "600000");
    settings.setString("pekko.ask.timeout", "600 s");
    // After its start-up time, Flink fails a job whose slot the job before has yet to give back.
    settings.setString("resourcemanager.standalone.start-up-time", "1 d");
    MiniCluster cluster =
        new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(settings).build());
    cluster.start();
    return cluster;
  }
}
