package rowkind.nexmark;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.types.RowKind;

/** A digest of the table that a changelog leaves. answer.h computes the same, and explains it. */
final class Answer {
  private final boolean totals;
  private final int[] key;
  private final Map<Long, Long> rowOfKey = new HashMap<>();
  private long rows;
  private long sum;

  Answer(String check) {
    totals = check.equals("totals");
    key = keyOf(check);
  }

  /** The columns by which a row replaces another. Most results have none. */
  static int[] keyOf(String check) {
    return check.startsWith("by:")
        ? Arrays.stream(check.substring(3).split(",")).mapToInt(Integer::parseInt).toArray()
        : new int[0];
  }

  void add(RowData row, List<LogicalType> types) {
    long[] values = new long[types.size()];
    long hash = 0;
    for (int field = 0; field < values.length; field++) {
      values[field] = numberOf(row, field, types.get(field));
      hash = combine(hash, values[field]);
    }
    boolean adds = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER;
    int sign = adds ? 1 : -1;
    if (totals) {
      count(combine(0, values[0]), sign * values[1]);
    } else if (key.length == 0) {
      count(hash, sign);
    } else {
      long keyHash = 0;
      for (int field : key) {
        keyHash = combine(keyHash, values[field]);
      }
      replace(keyHash, adds ? hash : null);
    }
  }

  /** A message of Kafka. One with a key replaces the last of that key, or deletes it. */
  void add(byte[] key, byte[] value) {
    if (key == null) {
      count(hashOf(value), 1);
    } else {
      replace(hashOf(key), value == null ? null : hashOf(value));
    }
  }

  private void replace(long keyHash, Long hash) {
    Long old = hash == null ? rowOfKey.remove(keyHash) : rowOfKey.put(keyHash, hash);
    if (old != null) {
      count(old, -1);
    }
    if (hash != null) {
      count(hash, 1);
    }
  }

  private void count(long hash, long times) {
    rows += times;
    sum += hash * times;
  }

  @Override
  public String toString() {
    return "%d rows, digest %x".formatted(rows, sum);
  }

  private static long combine(long hash, long value) {
    hash = (hash + value + 1) * 0x9e3779b97f4a7c15L;
    hash = (hash ^ (hash >>> 32)) * 0xd6e8feb86659fd93L;
    return hash ^ (hash >>> 32);
  }

  /** FNV-1a. */
  private static long hashOf(byte[] bytes) {
    long hash = 0xcbf29ce484222325L;
    for (byte each : bytes) {
      hash = (hash ^ Byte.toUnsignedLong(each)) * 0x100000001b3L;
    }
    return hash;
  }

  private static long numberOf(RowData row, int field, LogicalType type) {
    if (row.isNullAt(field)) {
      return Long.MIN_VALUE;
    }
    return switch (type.getTypeRoot()) {
      case BIGINT -> row.getLong(field);
      case DECIMAL -> {
        DecimalType decimal = (DecimalType) type;
        yield row.getDecimal(field, decimal.getPrecision(), decimal.getScale()).toUnscaledLong();
      }
      case TIMESTAMP_WITHOUT_TIME_ZONE -> row.getTimestamp(field, 3).getMillisecond();
      case CHAR, VARCHAR -> hashOf(row.getString(field).toBytes());
      default -> throw new UnsupportedOperationException("no digest of " + type);
    };
  }
}
