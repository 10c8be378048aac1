package rowkind.flink;

import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.client.JobStatusMessage;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.util.FileUtils;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * The one Flink cluster of all tests, in their process and on loopback. After each test, it cancels
 * what still runs, and checks that no native memory is left held.
 */
final class Cluster implements BeforeAllCallback, AfterEachCallback {
  static final boolean FLINK_1 = EnvironmentInformation.getVersion().startsWith("1.");
  static final long MANAGED_BYTES_PER_SLOT = 32 << 20;

  private static final int SLOTS = 4;
  private static final Duration PATIENCE = Duration.ofMinutes(Long.getLong("patience", 3));

  private static MiniCluster flink;
  private static Path temporary;

  @Override
  public void beforeAll(ExtensionContext context) throws Exception {
    if (flink != null) {
      return;
    }
    NativeLibrary.load();
    temporary = Files.createTempDirectory("rowkind-cluster");
    Configuration settings =
        Configuration.fromMap(
            Map.of(
                "rest.bind-address", "127.0.0.1",
                "rest.address", "127.0.0.1",
                "rest.bind-port", "0",
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1",
                "heartbeat.timeout", "1 h",
                "taskmanager.memory.managed.size", String.valueOf(SLOTS * MANAGED_BYTES_PER_SLOT),
                "taskmanager.memory.segment-size", "4 kb",
                "io.tmp.dirs", temporary.toString(),
                "metrics.reporter.test.factory.class", Gauges.class.getName()));
    flink =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(settings)
                .setNumSlotsPerTaskManager(SLOTS)
                .build());
    flink.start();
    ExtensionContext.Store.CloseableResource stop =
        () -> {
          get(flink.closeAsync());
          FileUtils.deleteDirectory(temporary.toFile());
        };
    context.getRoot().getStore(ExtensionContext.Namespace.GLOBAL).put(Cluster.class, stop);
  }

  @Override
  public void afterEach(ExtensionContext context) throws Exception {
    for (JobStatusMessage job : get(flink.listJobs())) {
      if (!job.getJobState().isGloballyTerminalState()) {
        // It may have ended since it was listed.
        get(flink.cancelJob(job.getJobId()).exceptionally(gone -> null));
        get(flink.requestJobResult(job.getJobId()));
      }
    }
    await("no native memory is held", () -> Native.heldBytes() == 0);
  }

  static MiniCluster flink() {
    return flink;
  }

  /** The task manager's directory for temporary files. */
  static Path temporary() {
    return temporary;
  }

  /** The options with which a client reaches the cluster. */
  static Map<String, String> address() throws Exception {
    URI rest = get(flink.getRestAddress());
    return Map.of(
        "execution.target", "remote",
        "rest.address", rest.getHost(),
        "rest.port", String.valueOf(rest.getPort()));
  }

  static <T> T get(Future<T> future) throws Exception {
    return future.get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
  }

  static void await(String what, Callable<Boolean> happened) throws Exception {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (!happened.call()) {
      if (System.nanoTime() - deadline > 0) {
        throw new TimeoutException("Gave up waiting until " + what);
      }
      Thread.sleep(20);
    }
  }
}
