import java.io.OutputStream;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.log4j.BasicConfigurator;
import org.apache.log4j.ConsoleAppender;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import org.apache.log4j.TTCCLayout;

/**
 * Runs an HDFS and a YARN of two nodes until its input ends. It reads settings from its first
 * argument, writes the clients' configuration into its second, and then prints "ready".
 */
class MiniCluster {
  public static void main(String[] args) {
    try {
      run(Path.of(args[0]), Path.of(args[1]));
    } catch (Throwable e) {
      e.printStackTrace();
    }
    // Hadoop's threads would keep the JVM alive.
    System.exit(0);
  }

  private static void run(Path settingsFile, Path folder) throws Exception {
    BasicConfigurator.configure(new ConsoleAppender(new TTCCLayout(), "System.err"));
    Logger.getRootLogger().setLevel(Level.INFO);
    Configuration conf = new YarnConfiguration();
    Properties settings = new Properties();
    try (Reader in = Files.newBufferedReader(settingsFile)) {
      settings.load(in);
    }
    settings.forEach((name, value) -> conf.set((String) name, (String) value));
    MiniDFSCluster hdfs = new MiniDFSCluster.Builder(conf).build();
    MiniYARNCluster yarn = new MiniYARNCluster("yarn", 2, 1, 1);
    yarn.init(conf);
    yarn.start();
    if (!yarn.waitForNodeManagersToConnect(60_000)) {
      throw new IllegalStateException("The nodes have not joined YARN.");
    }
    Configuration clients = new Configuration(false);
    clients.set("fs.defaultFS", hdfs.getURI().toString());
    clients.set("dfs.replication", "1");
    yarn.getConfig()
        .getValByRegex("^yarn\\.resourcemanager\\.(scheduler\\.|webapp\\.)?address$")
        .forEach(clients::set);
    Files.createDirectories(folder);
    try (OutputStream out = Files.newOutputStream(folder.resolve("core-site.xml"))) {
      clients.writeXml(out);
    }
    Files.copy(folder.resolve("core-site.xml"), folder.resolve("yarn-site.xml"));
    System.out.println("ready");
    System.in.read();
  }
}
