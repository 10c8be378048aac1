package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;

/**
 * The functions of jni.cpp, for use after {@link NativeLibrary#load}. Text and JSON are in UTF-8. A
 * task belongs to one thread at a time, and so does a checkpoint, which may outlive its task.
 */
final class Native {
  private Native() {}

  /** Takes a task's output, and calls its Java functions. */
  interface Host {
    /** For nodes on Flink, as {@link BinaryRows}. */
    void emitRows(byte[] rows) throws Exception;

    /** For another stage, through a {@link BatchPartitioner}. */
    void emitBatch(int outlet, byte[] batch);

    void emitWatermark(long epochMillis);

    void emitStatus(boolean isIdle);

    byte[] call(int function, byte[] arguments) throws Exception;
  }

  /** A piece of one node's state. */
  static final class Chunk {
    final String node;
    final int firstKeyGroup;
    final int lastKeyGroup;

    /** Native memory, which lasts until the next call on its checkpoint. */
    final ByteBuffer bytes;

    Chunk(byte[] node, int firstKeyGroup, int lastKeyGroup, ByteBuffer bytes) {
      this.node = new String(node, UTF_8);
      this.firstKeyGroup = firstKeyGroup;
      this.lastKeyGroup = lastKeyGroup;
      this.bytes = bytes;
    }
  }

  static native byte[] translate(byte[] plan, byte[] settings);

  /** Refuses a job that {@link #create} would refuse. */
  static native void check(byte[] job, byte[] functions);

  /** The state and the rows that all tasks of this process hold. */
  static native long heldBytes();

  static native long create(byte[] stage, byte[] settings);

  static native void destroy(long task);

  /** The starts of the arrays together are batches. These four calls only queue their input. */
  static native void addBatches(long task, int input, byte[][] arrays, int[] lengths);

  static native void addWatermark(long task, int input, long epochMillis);

  static native void addStatus(long task, int input, boolean isIdle);

  static native void setTime(long task, long epochMillis);

  /** Works off the queue. What the host throws arrives as it is. */
  static native void run(long task, Host host) throws Exception;

  /** Each node's figures by their names. */
  static native byte[] stats(long task);

  /** Native memory, to be filled before {@link #restoreChunk}. */
  static native ByteBuffer chunkToRestore(long task, int length);

  static native void restoreChunk(long task);

  static native void finishRestore(long task, long checkpointId);

  static native long checkpoint(long task, long checkpointId, boolean isWhole);

  static native void confirm(long task, long checkpointId);

  /** The checkpoint on which a node's chunks build, or -1 if they are whole. */
  static native long baseOf(long checkpoint, byte[] node);

  /** Null at the end. The chunks of a node follow each other. */
  static native Chunk nextChunk(long checkpoint);

  static native void destroyCheckpoint(long checkpoint);
}
