package rowkind.flink;

/** Holds what one input of a stage has got since the stage last ran. */
interface Gatherer {
  /** Returns how many rows the element has. */
  int add(Object element);

  int numBytes();

  /** Gives all to the task, as the batches that batch_layout.h describes. */
  void handOver(long task, int input);
}
