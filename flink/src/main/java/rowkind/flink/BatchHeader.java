package rowkind.flink;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** How a batch starts: a key group of its receiver, its number of rows, and that of its bytes. */
final class BatchHeader {
  static final int BYTES = 3 * Integer.BYTES;

  private BatchHeader() {}

  /** For a batch that crosses no shuffle. */
  static byte[] of(int numRows, int numBytes) {
    return view(new byte[BYTES]).putInt(0).putInt(numRows).putInt(numBytes).array();
  }

  static int keyGroup(byte[] batch) {
    return view(batch).getInt(0);
  }

  static int numRows(byte[] batch) {
    return view(batch).getInt(Integer.BYTES);
  }

  private static ByteBuffer view(byte[] batch) {
    return ByteBuffer.wrap(batch).order(ByteOrder.nativeOrder());
  }
}
