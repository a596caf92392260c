import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;

/**
 * Runs a cluster: {@code Launcher MODE DIR stdin|by-hand}.
 *
 * <p>With {@code stdin} it prints {@code ready}, answers one command a line, and exits when its
 * input ends, so it cannot outlive a test. A command is words in Base64, parted by spaces. An
 * answer is {@code ok} or {@code error}, a space, and the output in Base64.
 */
public final class Launcher {
  private Launcher() {}

  public static void main(String[] args) {
    PrintStream out = System.out;
    System.setOut(System.err);
    int status = 0;
    try {
      Cluster cluster = new Cluster(args[0], Path.of(args[1]).toAbsolutePath());
      if (args[2].equals("stdin")) {
        serve(new Commands(cluster), out);
      } else {
        out.println("# HDFS is up until Ctrl-C. In another shell:");
        cluster.environment.forEach((name, value) -> out.printf("export %s='%s'%n", name, value));
        Thread.currentThread().join();
      }
    } catch (Throwable failure) {
      failure.printStackTrace();
      status = 1;
    }
    // The data is disposable, and an orderly shutdown takes seconds.
    Runtime.getRuntime().halt(status);
  }

  private static void serve(Commands commands, PrintStream out) throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    out.println("ready");
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      byte[][] words =
          Arrays.stream(line.split(" ", -1)).map(Base64.getDecoder()::decode).toArray(byte[][]::new);
      try {
        out.println("ok " + Base64.getEncoder().encodeToString(commands.run(words)));
      } catch (Exception failure) {
        out.println("error " + Base64.getEncoder().encodeToString(failure.toString().getBytes(UTF_8)));
      }
    }
  }
}
