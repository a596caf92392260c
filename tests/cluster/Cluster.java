import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.namenode.ha.HATestUtil;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.kerby.kerberos.kerb.client.KrbClient;

/**
 * HDFS on free loopback ports, with its clients' settings in {@code DIR/conf}.
 *
 * <ul>
 *   <li>{@code plain}: one NameNode and one DataNode.
 *   <li>{@code ha}: the name service {@code pair}, three DataNodes, a viewfs mount table and a key
 *       store.
 *   <li>{@code kerberos}: as plain, with a KDC and every connection encrypted.
 *   <li>{@code yarn} and {@code kerberos-yarn}: plain and kerberos, with {@link Yarn}.
 * </ul>
 *
 * <p>Whoever starts it is the superuser. The user alice is in the groups analysts and etl.
 */
final class Cluster {
  final MiniDFSCluster hdfs;
  /** What a client needs in its environment. */
  final Map<String, String> environment = new TreeMap<>();

  private final Path dir;
  /** The settings of clients, which the servers share. */
  private final Configuration site = new Configuration(false);
  private final Configuration server = new HdfsConfiguration();

  Cluster(String mode, Path dir) throws Exception {
    this.dir = dir;
    System.setProperty("test.build.data", dir.toString());
    site.set("hadoop.tmp.dir", dir.resolve("tmp").toString());
    server.set("fs.trash.interval", "1440");
    server.set("hadoop.user.group.static.mapping.overrides", "alice=analysts,etl;bob=sales");
    MiniDFSCluster.Builder builder =
        new MiniDFSCluster.Builder(server, dir.resolve("data").toFile()).skipFsyncForTesting(false);
    switch (mode) {
      case "plain", "yarn" -> site.set("dfs.replication", "1");
      case "ha" -> prepareHa(builder);
      case "kerberos" -> prepareKerberos();
      case "kerberos-yarn" -> {
        prepareKerberos();
        // A NodeManager fetches a job's files with the default settings.
        site.unset("hadoop.rpc.protection");
      }
      default -> throw new IllegalArgumentException("the modes are plain, ha, kerberos, yarn and kerberos-yarn");
    }
    site.forEach(setting -> server.set(setting.getKey(), setting.getValue()));
    UserGroupInformation.setConfiguration(server);
    hdfs = builder.build();
    if (mode.equals("ha")) {
      hdfs.transitionToActive(0);
      HATestUtil.setFailoverConfigurations(hdfs, site, "pair");
    } else {
      site.set("fs.defaultFS", "hdfs://localhost:" + hdfs.getNameNodePort());
    }
    hdfs.waitActive();
    Path conf = Files.createDirectories(dir.resolve("conf"));
    try (OutputStream file = Files.newOutputStream(conf.resolve("core-site.xml"))) {
      site.writeXml(file);
    }
    environment.put("HADOOP_CONF_DIR", conf.toString());
    if (mode.endsWith("yarn")) {
      Yarn.start(hdfs.getConfiguration(0), dir, environment);
    }
  }

  Configuration clientSettings() {
    Configuration settings = new HdfsConfiguration();
    site.forEach(setting -> settings.set(setting.getKey(), setting.getValue()));
    return settings;
  }

  int activeNameNode() {
    return hdfs.getNameNode(0).isActiveState() ? 0 : 1;
  }

  private void prepareHa(MiniDFSCluster.Builder builder) {
    builder.nnTopology(MiniDFSNNTopology.simpleHATopology()).numDataNodes(3);
    site.set("dfs.replication", "2");
    site.set("fs.viewfs.mounttable.all.link./mounted", "hdfs://pair/behind-viewfs");
    site.set("hadoop.security.key.provider.path", "jceks://file" + dir.resolve("keys.jceks"));
    // Failures are noticed in seconds rather than minutes.
    site.set("dfs.client.socket-timeout", "8000");
    server.set("dfs.heartbeat.interval", "1");
    server.set("dfs.namenode.heartbeat.recheck-interval", "500");
    server.set("dfs.namenode.stale.datanode.interval", "3000");
    server.set("dfs.namenode.avoid.write.stale.datanode", "true");
    server.set("dfs.namenode.redundancy.considerLoad", "false");
  }

  private void prepareKerberos() throws Exception {
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.KDC_BIND_ADDRESS, "127.0.0.1");
    MiniKdc kdc = new MiniKdc(settings, Files.createDirectories(dir.resolve("kdc")).toFile());
    kdc.start();
    File keytab = dir.resolve("all.keytab").toFile();
    kdc.createPrincipal(keytab, "hdfs/localhost", "HTTP/localhost", "alice");
    String realm = "@" + kdc.getRealm();
    environment.put("KRB5_CONFIG", writeKrb5Conf(kdc).toString());
    environment.put("KRB5CCNAME", dir.resolve("alice.tickets").toString());
    KrbClient kinit = new KrbClient(kdc.getKrb5conf());
    kinit.init();
    kinit.storeTicket(kinit.requestTgt("alice" + realm, keytab), dir.resolve("alice.tickets").toFile());

    site.set("dfs.replication", "1");
    site.set("hadoop.security.authentication", "kerberos");
    site.set("hadoop.rpc.protection", "privacy");
    site.set("dfs.data.transfer.protection", "privacy");
    site.set("dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding");
    for (String role : new String[] {"namenode", "datanode"}) {
      site.set("dfs." + role + ".kerberos.principal", "hdfs/localhost" + realm);
      server.set("dfs." + role + ".keytab.file", keytab.toString());
    }
    server.set("dfs.web.authentication.kerberos.principal", "HTTP/localhost" + realm);
    server.set("dfs.block.access.token.enable", "true");
    server.set("dfs.encrypt.data.transfer", "true");
    server.set("ignore.secure.ports.for.testing", "true");
  }

  /** Settings for MIT Kerberos that keep it away from DNS. */
  private Path writeKrb5Conf(MiniKdc kdc) throws IOException {
    String text =
        """
        [libdefaults]
          default_realm = %1$s
          udp_preference_limit = 1
          dns_lookup_kdc = false
          dns_canonicalize_hostname = false
        [realms]
          %1$s = {
            kdc = 127.0.0.1:%2$d
          }
        """;
    return Files.writeString(dir.resolve("krb5.conf"), text.formatted(kdc.getRealm(), kdc.getPort()));
  }
}
