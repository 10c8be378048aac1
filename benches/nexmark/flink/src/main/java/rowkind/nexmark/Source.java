package rowkind.nexmark;

import java.lang.management.ManagementFactory;
import java.util.concurrent.TimeUnit;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.table.data.RowData;

/**
 * Emits the events of the current {@link Run} in rounds. Before each it waits for a line of input,
 * and takes a checkpoint after the round if that line is {@code checkpoint}.
 *
 * <p>After each round it prints a line. With {@code --turns}, it waits until the job is at rest,
 * and that line is the CPU time that the round took, without reading the file.
 */
@SuppressWarnings("deprecation") // Only a SourceFunction keeps control of its thread.
final class Source
    implements org.apache.flink.streaming.api.functions.source.SourceFunction<RowData> {
  private static final long serialVersionUID = 1L;
  private static final long WINDOW_MILLIS = 10_000;

  @Override
  public void run(SourceContext<RowData> context) throws Exception {
    Run run = Run.current;
    OtherThreads others = new OtherThreads();
    boolean turns = run.command.has("--turns");
    long before = turns ? others.nanosAtRest() : 0;
    try (Events events = new Events(Main.events, Queries.streamsOf(run.command.query()))) {
      for (String line; !events.atEnd() && (line = Main.INPUT.readLine()) != null; ) {
        long own = emitRound(events, context);
        if (events.atEnd()) {
          long start = threadNanos();
          finish(run, context);
          own += threadNanos() - start;
        }
        if (line.equals("checkpoint")) {
          run.checkpoint();
        }
        long after = turns ? others.nanosAtRest() : 0;
        System.out.println(turns ? own + after - before : "");
        before = after;
      }
    }
  }

  /** Returns this thread's time, in which the operators that are chained to the source run. */
  private static long emitRound(Events events, SourceContext<RowData> context) throws Exception {
    long nanos = 0;
    Events.Block block;
    do {
      block = events.next();
      long start = threadNanos();
      for (RowData row : block.rows()) {
        context.collect(row);
      }
      context.emitWatermark(new Watermark(block.watermark()));
      nanos += threadNanos() - start;
    } while (!block.endsRound());
    return nanos;
  }

  private static void finish(Run run, SourceContext<RowData> context) throws InterruptedException {
    context.emitWatermark(Watermark.MAX_WATERMARK);
    if (!run.drained.await(10, TimeUnit.MINUTES)) {
      throw new IllegalStateException("the last watermark has not reached the sink");
    }
    // Flink drops the windows on processing time that are open when its input ends. A job whose
    // whole process is timed does not wait for them, since an idle cluster takes time too.
    boolean mayWait = run.answer != null || run.command.has("--turns");
    if (run.command.query().equals("q12") && mayWait) {
      Thread.sleep(WINDOW_MILLIS - System.currentTimeMillis() % WINDOW_MILLIS + 1_000);
    }
  }

  private static long threadNanos() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  }

  @Override
  public void cancel() {}
}
