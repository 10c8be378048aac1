package rowkind.flink;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import org.apache.flink.table.api.TableException;
import org.apache.flink.util.ExceptionUtils;

/** Reaches the planner's own classes, which a stock Flink hides in a class loader of their own. */
final class Reflect {
  private Reflect() {}

  /** Calls a public method. For a static one, the target is its class. */
  @SuppressWarnings("unchecked")
  static <T> T call(Object target, String name, Object... arguments) {
    Class<?> type = target instanceof Class ? (Class<?>) target : target.getClass();
    Method method = find(type.getMethods(), type, name, arguments);
    return (T) invoke(() -> method.invoke(target, arguments));
  }

  static Object make(Class<?> type, Object... arguments) {
    Constructor<?> constructor = find(type.getConstructors(), type, type.getName(), arguments);
    return invoke(() -> constructor.newInstance(arguments));
  }

  /** For a static field, the target is its class. */
  static Object get(Object target, String name) {
    return invoke(() -> field(target, name).get(target));
  }

  static void set(Object target, String name, Object value) {
    invoke(
        () -> {
          field(target, name).set(target, value);
          return null;
        });
  }

  interface Access {
    Object run() throws ReflectiveOperationException;
  }

  /** What the planner throws, such as an error in the SQL, arrives as it is. */
  static Object invoke(Access access) {
    try {
      return access.run();
    } catch (InvocationTargetException e) {
      ExceptionUtils.rethrow(e.getCause());
      throw new AssertionError(e);
    } catch (ReflectiveOperationException e) {
      throw unknownPlanner(e.toString());
    }
  }

  private static Field field(Object target, String name) {
    Class<?> first = target instanceof Class ? (Class<?>) target : target.getClass();
    for (Class<?> type = first; type != null; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getName().equals(name)) {
          field.setAccessible(true);
          return field;
        }
      }
    }
    throw unknownPlanner(first.getName() + " has no field " + name);
  }

  private static <E extends Executable> E find(
      E[] members, Class<?> type, String name, Object[] arguments) {
    E found =
        Arrays.stream(members)
            .filter(member -> member.getName().equals(name) && takes(member, arguments))
            .findFirst()
            .orElseThrow(() -> unknownPlanner(type.getName() + " has no fitting " + name));
    found.setAccessible(true);
    return found;
  }

  private static boolean takes(Executable member, Object[] arguments) {
    Class<?>[] types = member.getParameterTypes();
    boolean fits = types.length == arguments.length;
    for (int i = 0; fits && i < types.length; i++) {
      fits = arguments[i] == null || types[i].isPrimitive() || types[i].isInstance(arguments[i]);
    }
    return fits;
  }

  private static TableException unknownPlanner(String cause) {
    return new TableException(
        "rowkind does not know this build of Flink's planner: " + cause + ".");
  }
}
