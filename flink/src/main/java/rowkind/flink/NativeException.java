package rowkind.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

/** An error of the native library, with its text. */
public final class NativeException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Called by the library. */
  NativeException(byte[] text) {
    super(new String(text, UTF_8));
  }
}
