package rowkind.flink;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.apache.flink.runtime.io.network.api.writer.SubtaskStateMapper;
import org.apache.flink.runtime.plugable.SerializationDelegate;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.runtime.partitioner.ConfigurableStreamPartitioner;
import org.apache.flink.streaming.runtime.partitioner.StreamPartitioner;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Sends a batch to the subtask that owns its rows' keys. A batch is a key group of that subtask,
 * the number of its rows, and then the rows as in a {@link RowBatch}.
 */
final class BatchPartitioner extends StreamPartitioner<byte[]>
    implements ConfigurableStreamPartitioner {
  static final int HEADER_BYTES = 2 * Integer.BYTES;

  private static final long serialVersionUID = 1L;

  private int numKeyGroups;

  static int numRows(byte[] batch) {
    return header(batch).getInt(Integer.BYTES);
  }

  private static ByteBuffer header(byte[] batch) {
    return ByteBuffer.wrap(batch).order(ByteOrder.nativeOrder());
  }

  @Override
  public void configure(int maxParallelism) {
    numKeyGroups = maxParallelism;
  }

  @Override
  public int selectChannel(SerializationDelegate<StreamRecord<byte[]>> record) {
    int keyGroup = header(record.getInstance().getValue()).getInt(0);
    return KeyGroupRangeAssignment.computeOperatorIndexForKeyGroup(
        numKeyGroups, numberOfChannels, keyGroup);
  }

  /** After rescaling, Flink sends the batches of an unaligned checkpoint on by their key groups. */
  @Override
  public SubtaskStateMapper getDownstreamSubtaskStateMapper() {
    return SubtaskStateMapper.RANGE;
  }

  @Override
  public StreamPartitioner<byte[]> copy() {
    return this;
  }

  @Override
  public boolean isPointwise() {
    return false;
  }

  @Override
  public String toString() {
    return "HASH";
  }
}
