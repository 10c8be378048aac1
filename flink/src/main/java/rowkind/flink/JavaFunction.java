package rowkind.flink;

import java.io.Serializable;
import java.util.Arrays;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.streaming.api.operators.CountingOutput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorFactory;
import org.apache.flink.streaming.api.operators.StreamOperatorFactoryUtil;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.StreamTask;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * A user's scalar function, within the operator that Flink generates to call it. So its arguments
 * are converted, and it is opened and closed, exactly as in a job on Flink.
 */
final class JavaFunction implements Serializable {
  private static final long serialVersionUID = 1L;

  private final StreamOperatorFactory<RowData> factory;
  private final RowType arguments;
  private final RowType result;

  JavaFunction(StreamOperatorFactory<RowData> factory, RowType arguments, RowType result) {
    this.factory = factory;
    this.arguments = arguments;
    this.result = result;
  }

  /** The function in one subtask. */
  final class Instance {
    private final BinaryRows results = new BinaryRows(result, 0);
    private final OneInputStreamOperator<RowData, RowData> operator;

    @SuppressWarnings("unchecked")
    Instance(StreamOperatorParameters<?> stage) {
      // Unlike the interface Output, this class has the same abstract methods in every Flink.
      CountingOutput<RowData> output =
          new CountingOutput<>(null, new SimpleCounter()) {
            @Override
            public void collect(StreamRecord<RowData> record) {
              results.add(record.getValue());
            }
          };
      operator =
          StreamOperatorFactoryUtil.<RowData, OneInputStreamOperator<RowData, RowData>>
                  createOperator(
                      factory,
                      (StreamTask<RowData, ?>) stage.getContainingTask(),
                      stage.getStreamConfig(),
                      output,
                      stage.getOperatorEventDispatcher())
              .f0;
    }

    void open() throws Exception {
      operator.open();
    }

    /** Takes rows of arguments, and gives a row with the result for each. */
    byte[] call(byte[] batch) throws Exception {
      results.bytes.clear();
      StreamRecord<RowData> record = new StreamRecord<>(null);
      BinaryRows.forEach(
          batch, arguments.getFieldCount(), row -> operator.processElement(record.replace(row)));
      return Arrays.copyOf(results.bytes.array(), results.bytes.length());
    }

    void close() throws Exception {
      operator.close();
    }
  }
}
