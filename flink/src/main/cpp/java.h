/// Calls between C++ and the JVM: bytes, exceptions and methods.
#pragma once

#include <jni.h>
#include <velox/common/base/VeloxException.h>

#include <exception>
#include <string>
#include <string_view>

namespace rowkind::flink {

/// Unwinds C++ while an exception of Java's is pending, which the caller gets.
struct JavaException : std::exception {
  const char* what() const noexcept override {
    return "Java has thrown an exception";
  }
};

void throwIfPending(JNIEnv* env);

/// A Java array of bytes, for the length of a scope. Text crosses as bytes too,
/// since JNI's own strings are not quite UTF-8.
class JavaBytes {
 public:
  JavaBytes(JNIEnv* env, jbyteArray array) : env_(env), array_(array) {}
  JavaBytes(JNIEnv* env, std::string_view bytes);
  JavaBytes(const JavaBytes&) = delete;
  JavaBytes& operator=(const JavaBytes&) = delete;
  ~JavaBytes();

  jbyteArray get() const {
    return array_;
  }

  /// For a native method's result.
  jbyteArray release();

 private:
  JNIEnv* env_;
  jbyteArray array_;
};

std::string fromJava(JNIEnv* env, jbyteArray array);

jmethodID
methodOf(JNIEnv* env, jobject object, const char* name, const char* signature);

/// Throws a NativeException in Java, unless another exception is pending.
void throwInJava(JNIEnv* env, std::string_view text) noexcept;

/// A C++ exception that reached the JVM's frames would end the process.
template <typename Body>
auto guarded(JNIEnv* env, const Body& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const facebook::velox::VeloxException& error) {
    throwInJava(env, error.message());
  } catch (const std::exception& error) {
    throwInJava(env, error.what());
  } catch (...) {
    throwInJava(env, "An unknown native error");
  }
  return decltype(body())();
}

/// Java holds pointers as numbers.
template <typename T>
T* at(jlong address) {
  return reinterpret_cast<T*>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace rowkind::flink
