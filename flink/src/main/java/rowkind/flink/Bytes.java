package rowkind.flink;

import java.util.Arrays;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.table.data.binary.BinarySegmentUtils;

/** An array that grows at its end. Numbers are in the machine's byte order. */
final class Bytes {
  private MemorySegment segment = MemorySegmentFactory.wrap(new byte[64]);
  private int length;

  /** Only the first {@link #length} count. */
  byte[] array() {
    return segment.getArray();
  }

  int length() {
    return length;
  }

  void clear() {
    length = 0;
  }

  void addByte(byte value) {
    int at = extend(Byte.BYTES);
    segment.put(at, value);
  }

  void addShort(short value) {
    int at = extend(Short.BYTES);
    segment.putShort(at, value);
  }

  void addInt(int value) {
    int at = extend(Integer.BYTES);
    segment.putInt(at, value);
  }

  void addLong(long value) {
    int at = extend(Long.BYTES);
    segment.putLong(at, value);
  }

  void add(byte[] bytes) {
    int at = extend(bytes.length);
    System.arraycopy(bytes, 0, array(), at, bytes.length);
  }

  void add(MemorySegment[] segments, int offset, int size) {
    int at = extend(size);
    BinarySegmentUtils.copyToBytes(segments, offset, array(), at, size);
  }

  /** Returns where the new bytes start. */
  private int extend(int size) {
    int start = length;
    length = Math.addExact(start, size);
    if (length > segment.size()) {
      int capacity = Math.max(length, length + length / 2);
      segment = MemorySegmentFactory.wrap(Arrays.copyOf(array(), capacity));
    }
    return start;
  }
}
