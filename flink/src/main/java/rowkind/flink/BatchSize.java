package rowkind.flink;

import java.util.concurrent.TimeUnit;

/**
 * How many rows a stage gathers before it runs. No barrier passes while it runs, and under back
 * pressure that takes as long as the receivers need for its output. So with unaligned checkpoints,
 * whose barriers must not wait, batches shrink until a run is short again.
 */
final class BatchSize {
  /** With unaligned checkpoints, the most rows that one record of a shuffle adds to a run. */
  static final int UNALIGNED_RECORD_ROWS = 64;

  static final int MAX_ROWS = 4096;

  private static final int MAX_BYTES = 256 << 10;

  /** As much output fits the buffers that Flink lends to a task with none left. */
  private static final int UNALIGNED_MAX_BYTES = 64 << 10;

  private static final long SHORT_RUN_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  private final boolean adapts;
  private final int maxBytes;
  private int maxRows;

  BatchSize(boolean isUnaligned) {
    adapts = isUnaligned;
    maxBytes = adapts ? UNALIGNED_MAX_BYTES : MAX_BYTES;
    maxRows = adapts ? 1 : MAX_ROWS;
  }

  boolean isReached(int rows, int bytes) {
    return rows >= maxRows || bytes >= maxBytes;
  }

  /** A run may be quick only since the buffers had room for its output, so that counts too. */
  void learn(int rows, long outputBytes, long nanos) {
    if (adapts && rows > 0) {
      long fitting =
          Math.min(
              rows * SHORT_RUN_NANOS / Math.max(nanos, 1),
              (long) rows * UNALIGNED_MAX_BYTES / Math.max(outputBytes, 1));
      // A few rows that came before a watermark say little, unless even they were too many.
      if (fitting < rows || fitting > maxRows) {
        maxRows = (int) Math.max(1, Math.min(fitting, Math.min(2L * maxRows, MAX_ROWS)));
      }
    }
  }
}
