package rowkind.bench;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** CPU time and heap in use, on Linux. */
final class Meters {
  private static final Duration REST = Duration.ofMillis(80);

  private Meters() {}

  static long threadNanos() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  }

  /** The CPU time of other threads, the collector's among them, in all. */
  static long nanosOf(List<Path> threads) throws IOException {
    long nanos = 0;
    for (Path thread : threads) {
      nanos += Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
    }
    return nanos;
  }

  /** The threads whose names start so. */
  static List<Path> threads(String name) throws IOException {
    List<Path> found = new ArrayList<>();
    try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
      for (Path thread : threads) {
        if (Files.readString(thread.resolve("comm")).startsWith(name)) {
          found.add(thread);
        }
      }
    }
    return found;
  }

  static long liveBytes() {
    System.gc();
    return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }

  /** Returns once the JIT and every other thread have next to nothing to do. */
  static void awaitRest() throws InterruptedException {
    Duration before;
    do {
      before = processTime();
      Thread.sleep(REST.toMillis());
    } while (processTime().minus(before).compareTo(REST.dividedBy(8)) > 0);
  }

  private static Duration processTime() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }
}
