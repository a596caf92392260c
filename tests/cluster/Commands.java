import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.protocol.ErasureCodingPolicy;
import org.apache.hadoop.hdfs.protocol.OpenFilesIterator.OpenFilesType;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.io.erasurecode.ECSchema;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** What a test can ask of its cluster. Files are reached with Hadoop's own client. */
final class Commands {
  private final Cluster cluster;
  private final DistributedFileSystem fs;
  private final Map<Path, FSDataOutputStream> held = new HashMap<>();
  private MiniDFSCluster.DataNodeProperties stopped;

  Commands(Cluster cluster) throws IOException {
    this.cluster = cluster;
    Configuration settings = cluster.clientSettings();
    // Uncached, because tools close the cached client.
    fs = (DistributedFileSystem) FileSystem.newInstance(settings);
  }

  byte[] run(byte[][] words) throws Exception {
    String[] args = Arrays.stream(words).skip(1).map(w -> new String(w, UTF_8)).toArray(String[]::new);
    switch (new String(words[0], UTF_8)) {
      case "fs" -> {
        return tool(new FsShell(), args);
      }
      case "dfsadmin" -> {
        return tool(new DFSAdmin(), args);
      }
      case "distcp" -> {
        return tool(new DistCp(cluster.clientSettings(), null), args);
      }
      case "environment" -> {
        StringBuilder lines = new StringBuilder();
        cluster.environment.forEach((name, value) -> lines.append(name + "=" + value + "\n"));
        return lines.toString().getBytes(UTF_8);
      }
      case "read" -> {
        try (var file = fs.open(new Path(args[0]))) {
          return file.readAllBytes();
        }
      }
      case "blocks" -> {
        int blocks = fs.getFileBlockLocations(new Path(args[0]), 0, Long.MAX_VALUE).length;
        return Integer.toString(blocks).getBytes(UTF_8);
      }
      case "receiver" -> {
        return receiver(args[0]).getBytes(UTF_8);
      }
      case "jobs" -> {
        return Yarn.jobs().getBytes(UTF_8);
      }
      case "web-address" -> {
        return ("127.0.0.1:" + cluster.hdfs.getNameNode().getHttpAddress().getPort()).getBytes(UTF_8);
      }
      case "write" -> {
        try (var file = fs.create(new Path(args[0]))) {
          file.write(words[2]);
        }
      }
      case "hold" -> hold(new Path(args[0]), words[2]);
      case "release" -> held.remove(new Path(args[0])).close();
      case "lease-limit" -> // milliseconds
          cluster.hdfs.setLeasePeriod(Long.parseLong(args[0]), 1_200_000, cluster.activeNameNode());
      case "stop-datanode" -> stopped = cluster.hdfs.stopDataNode(args[0]);
      case "restart-datanode" -> restartDataNode();
      case "fail-over" -> failOver();
      case "erasure-code" -> erasureCode(new Path(args[0]));
      case "encrypt" -> encrypt(new Path(args[0]));
      case "token" -> saveToken(new Path("file://" + args[0]));
      default -> throw new IllegalArgumentException("no such command");
    }
    return new byte[0];
  }

  /** Runs a command line tool in this JVM, and returns what it prints. */
  private byte[] tool(Tool tool, String[] args) throws Exception {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    ByteArrayOutputStream err = new ByteArrayOutputStream();
    PrintStream stderr = System.err;
    System.setOut(new PrintStream(out, true, UTF_8));
    System.setErr(new PrintStream(err, true, UTF_8));
    try {
      if (ToolRunner.run(cluster.clientSettings(), tool, args) != 0) {
        throw new IOException(err.toString(UTF_8));
      }
      return out.toByteArray();
    } finally {
      System.setOut(stderr);
      System.setErr(stderr);
    }
  }

  /** Adds to a file and flushes it, but leaves it open. */
  private void hold(Path path, byte[] bytes) throws IOException {
    if (!held.containsKey(path)) {
      held.put(path, fs.exists(path) ? fs.append(path) : fs.create(path));
    }
    held.get(path).write(bytes);
    held.get(path).hflush();
  }

  /** The address of a DataNode that is receiving a block below {@code dir}, or nothing. */
  private String receiver(String dir) throws IOException {
    var everyKind = EnumSet.of(OpenFilesType.ALL_OPEN_FILES);
    for (var files = fs.listOpenFiles(everyKind, dir); files.hasNext(); ) {
      Path file = new Path(files.next().getFilePath());
      try {
        var blocks = fs.getClient().getLocatedBlocks(file.toString(), 0);
        var last = blocks.getLastLocatedBlock();
        boolean isBookkeeping = file.getParent().getName().equals(".combiner");
        if (last != null && !blocks.isLastBlockComplete() && !isBookkeeping) {
          return last.getLocations()[0].getXferAddr();
        }
      } catch (FileNotFoundException renamedMeanwhile) {
        continue;
      }
    }
    return "";
  }

  private void restartDataNode() throws IOException {
    cluster.hdfs.restartDataNode(stopped, true);
    cluster.hdfs.waitActive();
  }

  /** Stops the active NameNode, puts the other in charge, and brings the first back as standby. */
  private void failOver() throws IOException {
    int active = cluster.activeNameNode();
    cluster.hdfs.shutdownNameNode(active);
    cluster.hdfs.transitionToActive(1 - active);
    cluster.hdfs.restartNameNode(active, false);
  }

  /** With a Reed-Solomon policy that three DataNodes can hold. */
  private void erasureCode(Path dir) throws IOException {
    ErasureCodingPolicy policy = new ErasureCodingPolicy(new ECSchema("rs", 2, 1), 64 << 10);
    fs.addErasureCodingPolicies(new ErasureCodingPolicy[] {policy});
    fs.enableErasureCodingPolicy(policy.getName());
    fs.mkdirs(dir);
    fs.setErasureCodingPolicy(dir, policy.getName());
  }

  private void encrypt(Path dir) throws Exception {
    KeyProvider keys = cluster.hdfs.getNamesystem(cluster.activeNameNode()).getProvider();
    String key = "key" + keys.getKeys().size();
    keys.createKey(key, KeyProvider.options(fs.getConf()));
    keys.flush();
    fs.mkdirs(dir);
    fs.createEncryptionZone(dir, key);
  }

  private void saveToken(Path file) throws IOException {
    Credentials credentials = new Credentials();
    fs.addDelegationTokens("hdfs", credentials);
    credentials.writeTokenStorageFile(file, fs.getConf());
  }
}
