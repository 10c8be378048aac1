package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.table.api.TableException;
import org.apache.flink.util.FileUtils;

/** Loads the native libraries that the jar holds. */
final class NativeLibrary {
  /** Velox is compiled for these. Without them, loading it would end the process. */
  private static final List<String> INSTRUCTIONS = List.of("avx2", "bmi2", "fma", "f16c", "abm");

  private static boolean isLoaded;

  private NativeLibrary() {}

  static synchronized void load() {
    if (!isLoaded) {
      load(Path.of("/proc/cpuinfo"), Path.of(System.getProperty("java.io.tmpdir")));
      isLoaded = true;
    }
  }

  static void load(Path cpuInfo, Path temporary) {
    String platform = System.getProperty("os.name") + " on " + System.getProperty("os.arch");
    if (!platform.equals("Linux on amd64")) {
      throw failure("it needs Linux on x86-64, and this is " + platform, null);
    }
    try {
      List<String> missing = missingInstructions(cpuInfo);
      if (!missing.isEmpty()) {
        throw failure("the processor lacks the instructions " + String.join(", ", missing), null);
      }
      unpackAndLoad(temporary);
    } catch (IOException | UnsatisfiedLinkError e) {
      throw failure(
          e
              + ". It unpacks 350 MB into java.io.tmpdir, here "
              + temporary
              + ", which must allow programs to run, and needs a C library no older than that of"
              + " the machine that built the jar",
          e);
    }
  }

  private static List<String> missingInstructions(Path cpuInfo) throws IOException {
    List<String> missing = new ArrayList<>(INSTRUCTIONS);
    try (Stream<String> lines = Files.lines(cpuInfo)) {
      String flags = lines.filter(line -> line.startsWith("flags")).findFirst().orElse("");
      missing.removeAll(List.of(flags.split("\\s+")));
    }
    return missing;
  }

  /** The list ends with the library that loads the others. A loaded one needs no file. */
  private static void unpackAndLoad(Path temporary) throws IOException {
    Path folder = Files.createTempDirectory(temporary, "rowkind-");
    try (InputStream list = open("libraries.txt")) {
      Path file = null;
      for (String name : new String(list.readAllBytes(), UTF_8).split("\n")) {
        file = folder.resolve(name);
        Files.createDirectories(file.getParent());
        try (InputStream library = open(name)) {
          Files.copy(library, file);
        }
      }
      System.load(file.toAbsolutePath().toString());
    } finally {
      FileUtils.deleteDirectoryQuietly(folder.toFile());
    }
  }

  private static InputStream open(String name) throws IOException {
    InputStream in = NativeLibrary.class.getResourceAsStream("native/" + name);
    if (in == null) {
      throw new FileNotFoundException("The jar lacks " + name);
    }
    return in;
  }

  private static TableException failure(String reason, Throwable cause) {
    return new TableException(
        "rowkind cannot load its native library on this machine: " + reason + ".", cause);
  }
}
