package rowkind.flink;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.TemporaryClassLoaderContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the plug-in's presence does to a Flink, shown beside a Flink in another class loader. */
class InstallationTest {
  private static final Map<String, String> ENABLED = Map.of("rowkind.enabled", "true");

  @Test
  void withTheOptionOffAJobIsThatOfAFlinkWithoutThePlugIn() throws Exception {
    URL plugIn = Native.class.getProtectionDomain().getCodeSource().getLocation();
    List<URL> stock = classPath();
    stock.remove(plugIn);
    // Had the plug-in stayed on that class path, it would obey the option.
    String flinks = plannedIn(stock, ENABLED);
    assertEquals(flinks, new Planned().apply(Map.of()));
    assertEquals(flinks, new Planned().apply(Map.of("rowkind.enabled", "false")));
    assertNotEquals(flinks, new Planned().apply(ENABLED));
  }

  @Test
  void aMachineThatCannotLoadTheLibraryGetsTheCause(@TempDir Path directory) throws Exception {
    Path older =
        Files.writeString(directory.resolve("cpuinfo"), "flags\t: sse2 avx fma f16c abm\n");
    Session.assertFails(() -> NativeLibrary.load(older, directory), "lacks", "avx2, bmi2");
    Path absent = directory.resolve("absent");
    Session.assertFails(
        () -> NativeLibrary.load(Path.of("/proc/cpuinfo"), absent), "java.io.tmpdir", "absent");
  }

  @Test
  void aDamagedLibraryFailsTheStatementWithTheCause(@TempDir Path directory) throws Exception {
    Path libraries = Files.createDirectories(directory.resolve("rowkind/flink/native"));
    Files.writeString(libraries.resolve("libraries.txt"), "damaged.so\n");
    Files.writeString(libraries.resolve("damaged.so"), "This is no library. ".repeat(9));
    List<URL> damaged = classPath();
    damaged.add(0, directory.toUri().toURL());
    Session.assertFails(() -> plannedIn(damaged, ENABLED), "cannot load", "invalid ELF header");
  }

  private static List<URL> classPath() throws Exception {
    List<URL> urls = new ArrayList<>();
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
      urls.add(new File(entry).getCanonicalFile().toURI().toURL());
    }
    return urls;
  }

  @SuppressWarnings({"unchecked", "try"})
  private static String plannedIn(List<URL> classPath, Map<String, String> options)
      throws Exception {
    try (URLClassLoader loader =
            new URLClassLoader(
                classPath.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
        TemporaryClassLoaderContext context = TemporaryClassLoaderContext.of(loader)) {
      Object planned = loader.loadClass(Planned.class.getName()).getConstructor().newInstance();
      return ((Function<Map<String, String>, String>) planned).apply(options);
    }
  }

  /** Gives a query's EXPLAIN, and its operators with the ids by which they find their state. */
  public static final class Planned implements Function<Map<String, String>, String> {
    @Override
    public String apply(Map<String, String> options) {
      StreamExecutionEnvironment streams =
          new StreamExecutionEnvironment(Configuration.fromMap(options));
      StreamTableEnvironment tables = StreamTableEnvironment.create(streams);
      tables.executeSql("CREATE TABLE pairs (k INT, v INT) WITH ('connector' = 'datagen')");
      tables.executeSql("CREATE TABLE sums (k INT, v INT) WITH ('connector' = 'blackhole')");
      StreamStatementSet job = tables.createStatementSet();
      job.addInsertSql("INSERT INTO sums SELECT k, SUM(v) FROM pairs WHERE v > 0 GROUP BY k");
      StringBuilder text = new StringBuilder(job.explain());
      job.attachAsDataStream();
      for (JobVertex vertex :
          streams.getStreamGraph().getJobGraph().getVerticesSortedTopologicallyFromSources()) {
        // The numbers in the names come from a counter of the process.
        text.append('\n').append(vertex.getName().replaceAll("\\[\\d+]", ""));
        vertex
            .getOperatorIDs()
            .forEach(ids -> text.append(' ').append(ids.getGeneratedOperatorID()));
      }
      return text.toString();
    }
  }
}
