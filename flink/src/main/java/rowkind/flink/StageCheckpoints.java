package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.RunnableFuture;
import java.util.stream.Collectors;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SnapshotType.SharingFilesStrategy;
import org.apache.flink.runtime.checkpoint.filemerging.FileMergingSnapshotManager;
import org.apache.flink.runtime.state.AsyncSnapshotCallable;
import org.apache.flink.runtime.state.CheckpointStateOutputStream;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.CheckpointedStateScope;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.PlaceholderStreamStateHandle;
import org.apache.flink.runtime.state.SnapshotResult;
import org.apache.flink.runtime.state.StateUtil;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.util.function.ThrowingConsumer;

/** Saves and restores one subtask's native state, as {@link StateFiles}. */
final class StageCheckpoints {
  /** Each delta is a file, which a restore must open and each later checkpoint must list. */
  private static final int MAX_FILES = 200;

  private final long task;
  private final StageSpec spec;
  private final KeyGroupRange keyGroups;
  private final CloseableRegistry cancellation;

  /** The checkpoints after the last complete one, which may still complete. */
  private final TreeMap<Long, Upload> pending = new TreeMap<>();

  private long completeId = -1;
  private long confirmedId = -1;
  private List<HandleAndLocalPath> completeFiles = List.of();

  StageCheckpoints(
      long task, StageSpec spec, KeyGroupRange keyGroups, CloseableRegistry cancellation) {
    this.task = task;
    this.spec = spec;
    this.keyGroups = keyGroups;
    this.cancellation = cancellation;
  }

  void restore(Collection<KeyedStateHandle> handles) throws IOException {
    if (spec.needsState && handles.isEmpty()) {
      throw new IOException(
          "The savepoint has no state of the nodes "
              + spec.statefulNodes
              + ". It was taken by stock Flink, or of another query. The client could not read"
              + " it, and so could not tell which.");
    }
    long id = -1;
    for (KeyedStateHandle handle : handles) {
      if (!StateFiles.isOurs(handle)) {
        throw new IOException(
            "The state of a native stage was written by stock Flink or a later rowkind: " + handle);
      }
      IncrementalRemoteKeyedStateHandle ours = (IncrementalRemoteKeyedStateHandle) handle;
      for (HandleAndLocalPath file : StateFiles.filesOf(ours)) {
        StateFiles.restore(file.getHandle(), task, keyGroups, cancellation);
        id = ours.getCheckpointId();
      }
    }
    if (id >= 0) {
      Native.finishRestore(task, id);
    }
  }

  /** Freezes the state. Flink runs the result on another thread, while the task goes on. */
  RunnableFuture<SnapshotResult<KeyedStateHandle>> begin(
      long id, CheckpointOptions options, CheckpointStreamFactory storage) throws IOException {
    confirm();
    SharingFilesStrategy sharing = options.getCheckpointType().getSharingFilesStrategy();
    // A pending checkpoint that has let go of files deletes them when it completes.
    boolean mayBuildOn =
        sharing == SharingFilesStrategy.FORWARD_BACKWARD
            && completeFiles.size() < MAX_FILES
            && pending.values().stream().allMatch(it -> it.kept.size() == completeFiles.size())
            && handlesOf(completeFiles).stream().allMatch(storage::couldReuseStateHandle);
    boolean isShared = sharing != SharingFilesStrategy.NO_SHARING;
    Upload upload = new Upload(id, Native.checkpoint(task, id, !mayBuildOn), isShared, storage);
    try {
      upload.keepBases();
      if (isShared) {
        pending.put(id, upload);
      }
      return upload.toAsyncSnapshotFutureTask(cancellation);
    } catch (IOException | RuntimeException e) {
      upload.abandon();
      throw e;
    }
  }

  /** Flink may say so in the middle of a run, while an operator behind this one waits. */
  void complete(long id) {
    Upload upload = pending.get(id);
    if (upload != null) {
      completeId = id;
      completeFiles = upload.files;
      pending.headMap(id, true).clear();
    }
  }

  /** Tells the task of the last complete checkpoint, between two runs. */
  void confirm() {
    if (confirmedId < completeId) {
      confirmedId = completeId;
      Native.confirm(task, confirmedId);
    }
  }

  void abort(long id) {
    pending.remove(id);
  }

  private static List<StreamStateHandle> handlesOf(List<HandleAndLocalPath> files) {
    return files.stream().map(HandleAndLocalPath::getHandle).collect(Collectors.toList());
  }

  /** Flink deletes all files of a checkpoint that fails, but not those that it only points to. */
  private static HandleAndLocalPath pointerTo(HandleAndLocalPath file) {
    StreamStateHandle handle = file.getHandle();
    return HandleAndLocalPath.of(
        new PlaceholderStreamStateHandle(
            handle.getStreamStateHandleID(),
            handle.getStateSize(),
            FileMergingSnapshotManager.isFileMergingHandle(handle)),
        file.getLocalPath());
  }

  private final class Upload extends AsyncSnapshotCallable<SnapshotResult<KeyedStateHandle>> {
    private final long id;
    private final long checkpoint;
    private final boolean isShared;
    private final CheckpointStreamFactory storage;

    /** The files of the last complete checkpoint on which this one builds. */
    private final List<HandleAndLocalPath> kept = new ArrayList<>();

    /** Those and its own, once they are written. */
    private volatile List<HandleAndLocalPath> files;

    private Native.Chunk next;

    Upload(long id, long checkpoint, boolean isShared, CheckpointStreamFactory storage) {
      this.id = id;
      this.checkpoint = checkpoint;
      this.isShared = isShared;
      this.storage = storage;
    }

    void keepBases() throws IOException {
      Set<String> deltas = new HashSet<>();
      for (String node : spec.statefulNodes) {
        long base = Native.baseOf(checkpoint, node.getBytes(UTF_8));
        if (base >= 0 && base != completeId) {
          throw new IOException(node + " builds on checkpoint " + base + ", not " + completeId);
        }
        if (base >= 0) {
          deltas.add(node);
        }
      }
      completeFiles.stream().filter(it -> deltas.contains(it.getLocalPath())).forEach(kept::add);
      storage.reusePreviousStateHandle(handlesOf(kept));
    }

    /** Frees the checkpoint, unless Flink has done so because the task is being cancelled. */
    void abandon() {
      cancel();
    }

    @Override
    protected SnapshotResult<KeyedStateHandle> callInternal() throws Exception {
      CheckpointedStateScope scope =
          isShared ? CheckpointedStateScope.SHARED : CheckpointedStateScope.EXCLUSIVE;
      List<HandleAndLocalPath> written = new ArrayList<>();
      try {
        next = Native.nextChunk(checkpoint);
        while (next != null) {
          String node = next.node;
          written.add(HandleAndLocalPath.of(write(scope, this::writeNode), node));
        }
        return SnapshotResult.of(
            handleOf(
                written, write(CheckpointedStateScope.EXCLUSIVE, out -> out.write(spec.placement))));
      } catch (Exception e) {
        written.forEach(file -> StateUtil.discardStateObjectQuietly(file.getHandle()));
        throw e;
      }
    }

    private void writeNode(CheckpointStateOutputStream out) throws IOException {
      String node = next.node;
      while (next != null && next.node.equals(node)) {
        StateFiles.writeChunk(next, out);
        next = Native.nextChunk(checkpoint);
      }
      StateFiles.writeEnd(out);
    }

    /** Closing the stream before it has given its handle deletes the file. */
    private StreamStateHandle write(
        CheckpointedStateScope scope,
        ThrowingConsumer<CheckpointStateOutputStream, IOException> content)
        throws IOException {
      CheckpointStateOutputStream out = storage.createCheckpointStateOutputStream(scope);
      snapshotCloseableRegistry.registerCloseable(out);
      content.accept(out);
      if (!snapshotCloseableRegistry.unregisterCloseable(out)) {
        throw new IOException("Checkpoint " + id + " was cancelled");
      }
      return out.closeAndGetHandle();
    }

    private KeyedStateHandle handleOf(List<HandleAndLocalPath> written, StreamStateHandle meta) {
      List<HandleAndLocalPath> all = new ArrayList<>(kept);
      all.addAll(written);
      files = all;
      List<HandleAndLocalPath> listed = new ArrayList<>();
      kept.forEach(file -> listed.add(pointerTo(file)));
      // Flink changes the entries of the list that it gets.
      written.forEach(file -> listed.add(HandleAndLocalPath.of(file.getHandle(), file.getLocalPath())));
      long bytes = written.stream().mapToLong(HandleAndLocalPath::getStateSize).sum();
      return new IncrementalRemoteKeyedStateHandle(
          StateFiles.FORMAT,
          keyGroups,
          id,
          isShared ? listed : new ArrayList<>(),
          isShared ? new ArrayList<>() : listed,
          meta,
          bytes + meta.getStateSize());
    }

    @Override
    protected void cleanupProvidedResources() {
      Native.destroyCheckpoint(checkpoint);
    }
  }
}
