package rowkind.flink;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/**
 * How a stage's state lies in Flink's checkpoint storage. Every release must read this format.
 *
 * <p>Each subtask has one of the handles that Flink has for incremental keyed state, so Flink
 * shares its files between checkpoints, and hands it to the owners of its key groups. The handle's
 * backend is {@link #FORMAT}, and its metadata is the JSON that {@link Savepoint} reads. Each file
 * is named after a node; a node's first file is whole, and the others are deltas. A file is a list
 * of a task's chunks, each behind three big-endian ints: its length, and its first and last key
 * group. A length of -1 ends the list.
 */
final class StateFiles {
  static final UUID FORMAT = UUID.fromString("726f776b-696e-4400-8000-000000000001");

  private static final int END = -1;

  /** No more of a chunk than this is ever on Java's heap. */
  private static final int PIECE_BYTES = 64 << 10;

  private StateFiles() {}

  static boolean isOurs(KeyedStateHandle handle) {
    return handle instanceof IncrementalRemoteKeyedStateHandle
        && FORMAT.equals(((IncrementalRemoteKeyedStateHandle) handle).getBackendIdentifier());
  }

  /** Those of a savepoint are private, and those of a checkpoint shared. */
  static List<HandleAndLocalPath> filesOf(IncrementalRemoteKeyedStateHandle handle) {
    List<HandleAndLocalPath> files = new ArrayList<>(handle.getSharedState());
    files.addAll(handle.getPrivateState());
    return files;
  }

  static JsonNode placementOf(IncrementalRemoteKeyedStateHandle handle) throws IOException {
    try (InputStream in = handle.getMetaDataStateHandle().openInputStream()) {
      return Json.read(in.readAllBytes());
    }
  }

  static void writeChunk(Native.Chunk chunk, OutputStream file) throws IOException {
    DataOutputStream out = new DataOutputStream(file);
    out.writeInt(chunk.bytes.remaining());
    out.writeInt(chunk.firstKeyGroup);
    out.writeInt(chunk.lastKeyGroup);
    byte[] piece = new byte[Math.min(PIECE_BYTES, chunk.bytes.remaining())];
    while (chunk.bytes.hasRemaining()) {
      int length = Math.min(piece.length, chunk.bytes.remaining());
      chunk.bytes.get(piece, 0, length);
      out.write(piece, 0, length);
    }
  }

  static void writeEnd(OutputStream file) throws IOException {
    new DataOutputStream(file).writeInt(END);
  }

  /** Gives the task the file's chunks that have any of its key groups. */
  static void restore(
      StreamStateHandle file, long task, KeyGroupRange owned, CloseableRegistry cancellation)
      throws IOException {
    try (FSDataInputStream stream = file.openInputStream()) {
      cancellation.registerCloseable(stream);
      try {
        DataInputStream in = new DataInputStream(stream);
        for (int length = in.readInt(); length != END; length = in.readInt()) {
          int first = in.readInt();
          int last = in.readInt();
          if (first > owned.getEndKeyGroup() || last < owned.getStartKeyGroup()) {
            stream.seek(stream.getPos() + length);
          } else {
            fill(Native.chunkToRestore(task, length), in);
            Native.restoreChunk(task);
          }
        }
      } catch (EOFException e) {
        throw new IOException("A file of the checkpoint is cut short: " + file, e);
      } finally {
        cancellation.unregisterCloseable(stream);
      }
    }
  }

  private static void fill(ByteBuffer chunk, DataInputStream in) throws IOException {
    byte[] piece = new byte[Math.min(PIECE_BYTES, chunk.remaining())];
    while (chunk.hasRemaining()) {
      int length = Math.min(piece.length, chunk.remaining());
      in.readFully(piece, 0, length);
      chunk.put(piece, 0, length);
    }
  }
}
