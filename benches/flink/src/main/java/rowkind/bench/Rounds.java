package rowkind.bench;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import rowkind.bench.Feed.Phase;

/**
 * Plays the feed on the standard input to a subject, and times its rounds. An empty line on the
 * standard output says that a round is over, and that the other side may take its turn.
 */
final class Rounds {
  private static final int SOURCE_ROWS = 2_000_000;

  private final Workload workload;
  private final Feed feed;
  private final Subject subject;
  private final Answer answer;
  private final List<Path> otherThreads = new ArrayList<>();
  /** The time of the other threads at the end of the last round. */
  private long otherNanos;

  Rounds(Workload workload, Subject subject, Answer answer) throws IOException {
    this.workload = workload;
    this.feed = new Feed(new FileInputStream(FileDescriptor.in), workload.inputArity());
    this.subject = subject;
    this.answer = answer;
    // The serial collector works on this one.
    otherThreads.addAll(Meters.threads("VM Thread"));
    // Those that flush and compact, if there is a RocksDB.
    otherThreads.addAll(Meters.threads("rocksdb"));
  }

  /** Returns the figures, as one line of JSON. */
  String run() throws Exception {
    long empty = Meters.liveBytes();
    long rows = 0;
    while (feed.next()) {
      rows += feed.play(subject);
    }
    subject.flush();
    Meters.awaitRest();
    double bytesPerKey = (double) (Meters.liveBytes() - empty) / rows * workload.loadedRowsPerKey();
    System.out.println();

    List<Double> rounds = new ArrayList<>();
    do {
      double nanos = round();
      if (feed.phase() == Phase.WARM_UP) {
        Meters.awaitRest();
      } else if (feed.phase() == Phase.TIMED) {
        rounds.add(nanos);
      }
      System.out.println();
    } while (feed.phase() != Phase.CHECK);

    double source = sourceNanos();
    rounds.replaceAll(nanos -> nanos - source);
    return "{\"ns\": %s, \"bytes_per_key\": %s, \"answer\": \"%s\"}"
        .formatted(rounds, bytesPerKey, answer);
  }

  /** Nanoseconds a row. Reading the feed is not counted, but other threads between rounds are. */
  private double round() throws Exception {
    long rows = 0;
    long nanos = -otherNanos;
    while (feed.next()) {
      if (feed.phase() == Phase.CHECK && rows == 0) {
        answer.startDigest();
      }
      nanos -= Meters.threadNanos();
      rows += feed.play(subject);
      nanos += Meters.threadNanos();
    }
    otherNanos = Meters.nanosOf(otherThreads);
    return (double) (nanos + otherNanos) / rows;
  }

  /** Nanoseconds a row to play the last chunk straight into a sink, once that is compiled. */
  private double sourceNanos() throws Exception {
    Answer sink = new Answer(workload);
    Subject nothing = (input, row) -> sink.collect(row);
    double least = Double.MAX_VALUE;
    for (int attempt = 0; attempt < 3; attempt++) {
      Meters.awaitRest();
      long rows = 0;
      long start = Meters.threadNanos();
      while (rows < SOURCE_ROWS) {
        rows += feed.play(nothing);
      }
      least = Math.min(least, (double) (Meters.threadNanos() - start) / rows);
    }
    return least;
  }
}
