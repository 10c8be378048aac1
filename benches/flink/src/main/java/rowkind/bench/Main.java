package rowkind.bench;

/** Times Flink's code by itself, on the main thread, with no exchange before it. */
final class Main {
  private Main() {}

  /** Arguments: the folder of the plans, and the workload. */
  public static void main(String[] arguments) throws Exception {
    Workload workload = Workload.parse(arguments[1]);
    Answer answer = new Answer(workload);
    Subject subject = Subject.of(workload, arguments[0], answer);
    System.out.println(new Rounds(workload, subject, answer).run());
    // The harness leaves threads behind.
    System.exit(0);
  }
}
