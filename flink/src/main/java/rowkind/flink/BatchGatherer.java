package rowkind.flink;

import java.util.ArrayList;
import java.util.List;

/** Gathers the batches of other stages, which the task joins into one. */
final class BatchGatherer implements Gatherer {
  private final List<byte[]> batches = new ArrayList<>();
  private int numBytes;

  @Override
  public int add(Object element) {
    byte[] batch = (byte[]) element;
    batches.add(batch);
    numBytes = Math.addExact(numBytes, batch.length);
    return BatchHeader.numRows(batch);
  }

  @Override
  public int numBytes() {
    return numBytes;
  }

  @Override
  public void handOver(long task, int input) {
    int[] lengths = batches.stream().mapToInt(batch -> batch.length).toArray();
    Native.addBatches(task, input, batches.toArray(new byte[0][]), lengths);
    batches.clear();
    numBytes = 0;
  }
}
