package rowkind.flink;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.util.OutputTag;

/** All that the client tells the task managers about one native stage. */
final class StageSpec implements Serializable {
  private static final long serialVersionUID = 1L;

  /** For the native task: the stage's nodes, and how its rows come and go. */
  byte[] json;

  final ArrayList<Input> inputs = new ArrayList<>();

  /** For each edge to another stage, the id of the node that it feeds. */
  final ArrayList<String> outlets = new ArrayList<>();

  final ArrayList<JavaFunction> functions = new ArrayList<>();
  final ArrayList<String> statefulNodes = new ArrayList<>();

  /** The rows that nodes on Flink get, or null if none reads the stage. */
  RowType exit;

  /** What its checkpoints say about the job's placement, or null if it stores nothing. */
  byte[] placement;

  /** Whether the stage must refuse to start empty, since the client could not check that. */
  boolean needsState;

  /** Whether a restore may drop state, and start nodes empty. */
  boolean allowsChanges;

  /** Rows for Flink are a stage's main output, and each edge is a side output. */
  static OutputTag<byte[]> tagOf(String outlet) {
    return new OutputTag<>(outlet, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO);
  }

  /** Takes either Flink's rows, of which it reads some fields, or the batches of another stage. */
  static final class Input implements Serializable {
    private static final long serialVersionUID = 1L;

    final String leaf;

    private final RowType rows;
    private final int[] fields;

    /** The type and the fields are null for batches. */
    Input(String leaf, RowType rows, int[] fields) {
      this.leaf = leaf;
      this.rows = rows;
      this.fields = fields;
    }

    boolean takesRows() {
      return rows != null;
    }

    Gatherer newGatherer() {
      return takesRows() ? new RowGatherer(rows, fields) : new BatchGatherer();
    }

    /** The fields of Flink's rows that have event time, whether the stage reads them or not. */
    int[] eventTimes() {
      return IntStream.range(0, takesRows() ? rows.getFieldCount() : 0)
          .filter(field -> LogicalTypeChecks.isRowtimeAttribute(rows.getTypeAt(field)))
          .toArray();
    }

    String marks() {
      return Arrays.stream(fields)
          .mapToObj(field -> BinaryRows.marksOf(rows.getTypeAt(field)))
          .collect(Collectors.joining());
    }
  }
}
