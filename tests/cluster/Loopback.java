import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.Set;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/**
 * Keeps MapReduce on loopback. Its shuffle server and application master listen on every
 * interface, and no setting changes that.
 */
public final class Loopback implements ClassFileTransformer {
  /** The classes that spell out the wildcard address. */
  private static final Set<String> LISTENERS =
      Set.of("org/apache/hadoop/mapred/TaskAttemptListenerImpl", "org/apache/hadoop/yarn/webapp/WebApps$Builder");

  private Loopback() {}

  /** Runs in the application master, before its main method. */
  public static void premain(String arguments, Instrumentation jvm) throws ReflectiveOperationException {
    replaceWildcard();
    jvm.addTransformer(new Loopback());
  }

  /** From now on, a socket address made from a port alone is on loopback. */
  static void replaceWildcard() throws ReflectiveOperationException {
    Field holder = InetAddress.class.getDeclaredField("impl");
    holder.setAccessible(true);
    Field wildcard = holder.get(null).getClass().getDeclaredField("anyLocalAddress");
    wildcard.setAccessible(true);
    wildcard.set(holder.get(null), InetAddress.getLoopbackAddress());
  }

  /** The jar only names this class, which is on the class path. */
  static Path writeAgent(Path jar) throws IOException {
    Manifest manifest = new Manifest();
    manifest.getMainAttributes().putValue("Manifest-Version", "1.0");
    manifest.getMainAttributes().putValue("Premain-Class", "Loopback");
    new JarOutputStream(Files.newOutputStream(jar), manifest).close();
    return jar;
  }

  @Override
  public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] code) {
    if (name == null || !LISTENERS.contains(name)) {
      return null;
    }
    // A string constant is the tag 1, two bytes of length, and the text.
    return new String(code, ISO_8859_1).replace("\1\0\7" + "0.0.0.0", "\1\0\11" + "127.0.0.1").getBytes(ISO_8859_1);
  }
}
