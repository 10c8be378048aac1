package rowkind.flink;

import org.apache.flink.runtime.io.network.api.writer.SubtaskStateMapper;
import org.apache.flink.runtime.plugable.SerializationDelegate;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.runtime.partitioner.ConfigurableStreamPartitioner;
import org.apache.flink.streaming.runtime.partitioner.StreamPartitioner;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Sends a batch to the subtask that owns its rows' keys. */
final class BatchPartitioner extends StreamPartitioner<byte[]>
    implements ConfigurableStreamPartitioner {
  private static final long serialVersionUID = 1L;

  private int numKeyGroups;

  @Override
  public void configure(int maxParallelism) {
    numKeyGroups = maxParallelism;
  }

  @Override
  public int selectChannel(SerializationDelegate<StreamRecord<byte[]>> record) {
    int keyGroup = BatchHeader.keyGroup(record.getInstance().getValue());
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
