// The methods of rowkind.flink.Native.
#include <rowkind/compiled_plan.h>

#include <numeric>

#include "java.h"
#include "subtask.h"

namespace rowkind::flink {
namespace {

/// The starts of the arrays, one after the other.
fv::BufferPtr join(
    JNIEnv* env,
    jobjectArray arrays,
    jintArray lengths,
    fv::memory::MemoryPool* pool) {
  const jsize count = env->GetArrayLength(lengths);
  std::vector<jint> sizes(count);
  env->GetIntArrayRegion(lengths, 0, count, sizes.data());
  auto buffer = fv::AlignedBuffer::allocate<char>(
      std::accumulate(sizes.begin(), sizes.end(), size_t{0}), pool);
  auto* next = buffer->asMutable<jbyte>();
  for (jsize i = 0; i < count; ++i) {
    const JavaBytes array(
        env, static_cast<jbyteArray>(env->GetObjectArrayElement(arrays, i)));
    env->GetByteArrayRegion(array.get(), 0, sizes[i], next);
    throwIfPending(env);
    next += sizes[i];
  }
  return buffer;
}

/// A Native.Host, for the length of one native call.
class JavaHost : public Receiver {
 public:
  JavaHost(JNIEnv* env, jobject host) : env_(env), host_(host) {}

  void rows(std::string_view binaryRows) override {
    static auto* const method = methodOf(env_, host_, "emitRows", "([B)V");
    call(method, JavaBytes(env_, binaryRows).get());
  }

  void batch(size_t outlet, std::string_view batch) override {
    static auto* const method = methodOf(env_, host_, "emitBatch", "(I[B)V");
    call(method, static_cast<jint>(outlet), JavaBytes(env_, batch).get());
  }

  void watermark(int64_t epochMillis) override {
    static auto* const method = methodOf(env_, host_, "emitWatermark", "(J)V");
    call(method, static_cast<jlong>(epochMillis));
  }

  void status(bool idle) override {
    static auto* const method = methodOf(env_, host_, "emitStatus", "(Z)V");
    call(method, static_cast<jboolean>(idle));
  }

  fv::BufferPtr callFunction(
      size_t function,
      std::string_view arguments,
      fv::memory::MemoryPool* pool) {
    // The task may try again after a failure, which JNI does not allow.
    throwIfPending(env_);
    static auto* const method = methodOf(env_, host_, "call", "(I[B)[B");
    const JavaBytes results(
        env_,
        static_cast<jbyteArray>(env_->CallObjectMethod(
            host_,
            method,
            static_cast<jint>(function),
            JavaBytes(env_, arguments).get())));
    throwIfPending(env_);
    const auto length = env_->GetArrayLength(results.get());
    auto buffer = fv::AlignedBuffer::allocate<char>(length, pool);
    env_->GetByteArrayRegion(
        results.get(), 0, length, buffer->asMutable<jbyte>());
    return buffer;
  }

 private:
  template <typename... Arguments>
  void call(jmethodID method, Arguments... arguments) {
    env_->CallVoidMethod(host_, method, arguments...);
    throwIfPending(env_);
  }

  JNIEnv* env_;
  jobject host_;
};

struct HostedSubtask {
  HostedSubtask(std::string_view stage, std::string_view settings)
      : subtask(stage, settings, [this](auto... arguments) {
          return host->callFunction(arguments...);
        }) {}

  /// That of the last run, in which alone functions are called.
  std::optional<JavaHost> host;
  Subtask subtask;
};

struct OpenCheckpoint {
  velox::TaskCheckpoint checkpoint;
  /// Java reads its bytes in place.
  std::optional<velox::TaskChunk> chunk{};
};

HostedSubtask& hostedAt(jlong handle) {
  VELOX_CHECK_NE(handle, 0, "The native stage is closed");
  return *at<HostedSubtask>(handle);
}

Subtask& subtaskAt(jlong handle) {
  return hostedAt(handle).subtask;
}

jobject viewOf(JNIEnv* env, std::string& bytes) {
  return env->NewDirectByteBuffer(
      bytes.data(), static_cast<jlong>(bytes.size()));
}

} // namespace

#define ROWKIND_JNI(Result, name) \
  extern "C" JNIEXPORT Result JNICALL Java_rowkind_flink_Native_##name

ROWKIND_JNI(jbyteArray, translate)
(JNIEnv* env, jclass, jbyteArray plan, jbyteArray settings) {
  return guarded(env, [&] {
    const auto job =
        translatePlan(fromJava(env, plan), fromJava(env, settings));
    return JavaBytes(env, job).release();
  });
}

ROWKIND_JNI(void, check)
(JNIEnv* env, jclass, jbyteArray job, jbyteArray functions) {
  guarded(env, [&] {
    Subtask::check(fromJava(env, job), fromJava(env, functions));
  });
}

ROWKIND_JNI(jlong, heldBytes)(JNIEnv* env, jclass) {
  return guarded(env, Subtask::heldBytes);
}

ROWKIND_JNI(jlong, create)
(JNIEnv* env, jclass, jbyteArray stage, jbyteArray settings) {
  return guarded(env, [&] {
    return reinterpret_cast<jlong>(
        new HostedSubtask(fromJava(env, stage), fromJava(env, settings)));
  });
}

ROWKIND_JNI(void, destroy)(JNIEnv*, jclass, jlong handle) {
  delete at<HostedSubtask>(handle);
}

ROWKIND_JNI(void, addBatches)
(JNIEnv* env,
 jclass,
 jlong handle,
 jint input,
 jobjectArray arrays,
 jintArray lengths) {
  guarded(env, [&] {
    auto& subtask = subtaskAt(handle);
    subtask.addBatches(input, join(env, arrays, lengths, subtask.pool()));
  });
}

ROWKIND_JNI(void, addWatermark)
(JNIEnv* env, jclass, jlong handle, jint input, jlong epochMillis) {
  guarded(env, [&] { subtaskAt(handle).addWatermark(input, epochMillis); });
}

ROWKIND_JNI(void, addStatus)
(JNIEnv* env, jclass, jlong handle, jint input, jboolean idle) {
  guarded(env, [&] { subtaskAt(handle).addStatus(input, idle == JNI_TRUE); });
}

ROWKIND_JNI(void, setTime)
(JNIEnv* env, jclass, jlong handle, jlong epochMillis) {
  guarded(env, [&] { subtaskAt(handle).task().setTime(epochMillis); });
}

ROWKIND_JNI(void, run)(JNIEnv* env, jclass, jlong handle, jobject host) {
  guarded(env, [&] {
    auto& hosted = hostedAt(handle);
    hosted.subtask.run(hosted.host.emplace(env, host));
  });
}

ROWKIND_JNI(jbyteArray, stats)(JNIEnv* env, jclass, jlong handle) {
  return guarded(
      env, [&] { return JavaBytes(env, subtaskAt(handle).stats()).release(); });
}

ROWKIND_JNI(jobject, chunkToRestore)
(JNIEnv* env, jclass, jlong handle, jint length) {
  return guarded(env, [&] {
    auto& chunk = subtaskAt(handle).chunk();
    chunk.resize(length);
    return viewOf(env, chunk);
  });
}

ROWKIND_JNI(void, restoreChunk)(JNIEnv* env, jclass, jlong handle) {
  guarded(env, [&] { subtaskAt(handle).restoreChunk(); });
}

ROWKIND_JNI(void, finishRestore)(JNIEnv* env, jclass, jlong handle, jlong id) {
  guarded(env, [&] { subtaskAt(handle).task().finishRestore(id); });
}

ROWKIND_JNI(jlong, checkpoint)
(JNIEnv* env, jclass, jlong handle, jlong id, jboolean isWhole) {
  return guarded(env, [&] {
    const auto flags =
        isWhole == JNI_TRUE ? CheckpointFlags::kWhole : CheckpointFlags::kDelta;
    return reinterpret_cast<jlong>(
        new OpenCheckpoint{subtaskAt(handle).task().checkpoint(id, flags)});
  });
}

ROWKIND_JNI(void, confirm)(JNIEnv* env, jclass, jlong handle, jlong id) {
  guarded(env, [&] { subtaskAt(handle).task().confirm(id); });
}

ROWKIND_JNI(jlong, baseOf)
(JNIEnv* env, jclass, jlong checkpoint, jbyteArray node) {
  return guarded(env, [&] {
    const auto& open = *at<OpenCheckpoint>(checkpoint);
    return open.checkpoint.base(fromJava(env, node)).value_or(-1);
  });
}

ROWKIND_JNI(jobject, nextChunk)(JNIEnv* env, jclass, jlong checkpoint) {
  return guarded(env, [&]() -> jobject {
    auto& open = *at<OpenCheckpoint>(checkpoint);
    open.chunk.reset();
    open.chunk = open.checkpoint.next();
    if (!open.chunk) {
      return nullptr;
    }
    jclass type = env->FindClass("rowkind/flink/Native$Chunk");
    throwIfPending(env);
    jmethodID make =
        env->GetMethodID(type, "<init>", "([BIILjava/nio/ByteBuffer;)V");
    throwIfPending(env);
    auto& [node, keyGroups, bytes] = *open.chunk;
    const JavaBytes name(env, node);
    jobject view = viewOf(env, bytes);
    throwIfPending(env);
    return env->NewObject(
        type, make, name.get(), keyGroups.first, keyGroups.last, view);
  });
}

ROWKIND_JNI(void, destroyCheckpoint)(JNIEnv*, jclass, jlong checkpoint) {
  delete at<OpenCheckpoint>(checkpoint);
}

} // namespace rowkind::flink
