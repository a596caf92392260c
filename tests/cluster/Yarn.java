import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/** YARN with two NodeManagers beside a cluster's HDFS, and a {@code HADOOP_HOME} to reach it. */
final class Yarn {
  private static final String JAVA_HOME = System.getProperty("java.home");
  private static final String CLASS_PATH = System.getProperty("java.class.path");
  /** A JVM that starts quickly and stays small. */
  private static final String SMALL = "-Xmx300m -XX:+UseSerialGC -XX:TieredStopAtLevel=1";

  private static MiniMRYarnCluster yarn;

  private Yarn() {}

  /** A line for each job so far: its name, its queue and how it ended. */
  static String jobs() {
    StringBuilder lines = new StringBuilder();
    for (var job : yarn.getResourceManager().getRMContext().getRMApps().values()) {
      lines.append(job.getName() + " " + job.getQueue() + " " + job.getFinalApplicationStatus() + "\n");
    }
    return lines.toString();
  }

  /** Adds to the clients' settings in {@code DIR/conf}, and to their environment. */
  static void start(Configuration hdfs, Path dir, Map<String, String> environment) throws Exception {
    Loopback.replaceWildcard();
    Configuration site = jobSettings(dir, environment);
    Configuration server = new Configuration(hdfs);
    site.forEach(setting -> server.set(setting.getKey(), setting.getValue()));
    server.set("yarn.scheduler.minimum-allocation-mb", "512");
    server.set("yarn.minicluster.yarn.nodemanager.resource.memory-mb", "1024");
    server.set("yarn.scheduler.capacity.maximum-am-resource-percent", "0.5");
    server.set("yarn.scheduler.capacity.root.queues", "default,etl");
    server.set("yarn.scheduler.capacity.root.default.capacity", "50");
    server.set("yarn.scheduler.capacity.root.default.user-limit-factor", "2");
    server.set("yarn.scheduler.capacity.root.etl.capacity", "50");
    server.set("yarn.scheduler.capacity.root.etl.user-limit-factor", "2");
    server.set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100");
    server.set("yarn.nodemanager.disk-health-checker.enable", "false");
    String principal = hdfs.get("dfs.namenode.kerberos.principal");
    if (principal != null) {
      for (String role : new String[] {"yarn.resourcemanager", "yarn.nodemanager", "mapreduce.jobhistory"}) {
        site.set(role + ".principal", principal);
        server.set(role + ".principal", principal);
        server.set(role + ".keytab", hdfs.get("dfs.namenode.keytab.file"));
      }
    }

    yarn = new MiniMRYarnCluster("yarn", 2);
    yarn.init(server);
    yarn.start();
    yarn.waitForNodeManagersToConnect(30_000);
    for (String path : new String[] {"/yarn", "/yarn/history", "/yarn/history/done_intermediate"}) {
      FileSystem.get(hdfs).setPermission(new org.apache.hadoop.fs.Path(path), new FsPermission("1777"));
    }
    for (String service : new String[] {"yarn.resourcemanager", "yarn.resourcemanager.scheduler", "mapreduce.jobhistory"}) {
      site.set(service + ".address", yarn.getConfig().get(service + ".address"));
    }
    site.set("yarn.resourcemanager.webapp.address", yarn.getConfig().get("yarn.resourcemanager.webapp.address"));
    // In both, since each file's defaults would override the other file.
    for (String name : new String[] {"conf/mapred-site.xml", "conf/yarn-site.xml"}) {
      try (OutputStream file = Files.newOutputStream(dir.resolve(name))) {
        site.writeXml(file);
      }
    }
    environment.put("HADOOP_HOME", writeHome(dir.resolve("home")).toString());
  }

  private static Configuration jobSettings(Path dir, Map<String, String> environment) throws IOException {
    String krb5 = " -Djava.security.krb5.conf=" + environment.getOrDefault("KRB5_CONFIG", "/dev/null");
    String agent = " -javaagent:" + Loopback.writeAgent(dir.resolve("loopback.jar"));
    String opens = " --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/java.net=ALL-UNNAMED";
    Configuration site = new Configuration(false);
    site.set("mapreduce.framework.name", "yarn");
    site.set("mapreduce.application.classpath", dir.resolve("conf") + "," + CLASS_PATH.replace(':', ','));
    site.set("yarn.app.mapreduce.am.staging-dir", "/yarn");
    site.set("yarn.app.mapreduce.am.env", "JAVA_HOME=" + JAVA_HOME);
    site.set("mapreduce.admin.user.env", "JAVA_HOME=" + JAVA_HOME);
    site.set("yarn.app.mapreduce.am.command-opts", SMALL + krb5 + opens + agent);
    site.set("mapreduce.map.java.opts", SMALL + krb5);
    site.set("yarn.app.mapreduce.am.resource.mb", "512");
    site.set("mapreduce.map.memory.mb", "512");
    site.set("mapreduce.client.submit.file.replication", "1");
    site.set("mapreduce.client.progressmonitor.pollinterval", "200");
    site.set("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100");
    // Both NodeManagers have one host name, so one failed task would shut out the whole cluster.
    site.set("yarn.app.mapreduce.am.job.node-blacklisting.enable", "false");
    return site;
  }

  /** The two files of a Hadoop installation that a Streaming job needs. */
  private static Path writeHome(Path home) throws IOException {
    Path jar = Stream.of(CLASS_PATH.split(":")).filter(j -> j.contains("hadoop-streaming")).map(Path::of).findAny().get();
    Path tools = Files.createDirectories(home.resolve("share/hadoop/tools/lib"));
    Files.createSymbolicLink(tools.resolve(jar.getFileName()), jar);
    Path script = Path.of(CLASS_PATH.split(File.pathSeparator)[0], "hadoop");
    Files.createSymbolicLink(Files.createDirectories(home.resolve("bin")).resolve("hadoop"), script);
    return home;
  }
}
