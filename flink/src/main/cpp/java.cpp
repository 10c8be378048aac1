#include "java.h"

#include <limits>
#include <stdexcept>
#include <utility>

namespace rowkind::flink {

void throwIfPending(JNIEnv* env) {
  if (env->ExceptionCheck() == JNI_TRUE) {
    throw JavaException();
  }
}

JavaBytes::JavaBytes(JNIEnv* env, std::string_view bytes) : env_(env) {
  if (bytes.size() > std::numeric_limits<jsize>::max()) {
    throw std::length_error("A batch has more bytes than a Java array holds");
  }
  const auto size = static_cast<jsize>(bytes.size());
  array_ = env->NewByteArray(size);
  throwIfPending(env);
  env->SetByteArrayRegion(
      array_, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
}

JavaBytes::~JavaBytes() {
  env_->DeleteLocalRef(array_);
}

jbyteArray JavaBytes::release() {
  return std::exchange(array_, nullptr);
}

std::string fromJava(JNIEnv* env, jbyteArray array) {
  const jsize size = env->GetArrayLength(array);
  std::string bytes(size, '\0');
  env->GetByteArrayRegion(
      array, 0, size, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

jmethodID
methodOf(JNIEnv* env, jobject object, const char* name, const char* signature) {
  jclass type = env->GetObjectClass(object);
  jmethodID method = env->GetMethodID(type, name, signature);
  env->DeleteLocalRef(type);
  throwIfPending(env);
  return method;
}

void throwInJava(JNIEnv* env, std::string_view text) noexcept {
  try {
    throwIfPending(env);
    jclass type = env->FindClass("rowkind/flink/NativeException");
    throwIfPending(env);
    jmethodID make = env->GetMethodID(type, "<init>", "([B)V");
    throwIfPending(env);
    constexpr size_t kMaxBytes = size_t{1} << 20;
    const JavaBytes bytes(env, text.substr(0, kMaxBytes));
    if (jobject error = env->NewObject(type, make, bytes.get())) {
      env->Throw(static_cast<jthrowable>(error));
    }
  } catch (const std::exception&) { // NOLINT(bugprone-empty-catch)
    // Java's own exception is pending.
  }
}

} // namespace rowkind::flink
