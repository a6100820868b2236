package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Tensor;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.PathMatcher;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilder;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPath;
import javax.xml.xpath.XPathFactory;
import javax.xml.xpath.XPathNodes;
import org.junit.jupiter.api.Test;
import org.w3c.dom.Node;

/** Each jar names all that it bundles in an index, and carries the licences. */
class NoticesTest {
  private static final String NOTICES = "META-INF/third-party";
  private static final Pattern NEEDS_NO_ROW =
      Pattern.compile(
          "(io/sparkcollectives|digits|META-INF/(maven|services|third-party))/.*|META-INF/MANIFEST.MF");

  /** A row of an index. */
  private record Component(String version, List<String> texts, List<String> globs) {
    static Component parse(String row) {
      String[] cells = row.split("\\|", -1);
      assertThat(List.of(cells).subList(1, cells.length - 1))
          .as(row)
          .hasSize(6)
          .noneMatch(String::isBlank);
      return new Component(cells[2].strip(), quoted(cells[4]), quoted(cells[5]));
    }

    private static List<String> quoted(String cell) {
      List<String> names =
          Pattern.compile("`(.+?)`").matcher(cell).results().map(name -> name.group(1)).toList();
      assertThat(names).as(cell).isNotEmpty();
      return names;
    }
  }

  @Test
  void theUsersJarCarriesItsNotices() throws Exception {
    check(Path.of(Sparks.jarOf(Tensor.class)), "spark-mc2");
  }

  @Test
  void theExamplesJarCarriesItsNotices() throws Exception {
    check(Sparks.ROOT.resolve("examples/target/examples.jar"), "spark-mc2", "examples");
  }

  @Test
  void theBenchmarksJarCarriesItsNotices() throws Exception {
    check(Sparks.ROOT.resolve("benchmarks/target/benchmarks.jar"), "spark-mc2", "examples");
  }

  private static void check(Path file, String... modules) throws Exception {
    try (FileSystem jar = FileSystems.newFileSystem(file)) {
      List<Path> entries = filesUnder(jar.getPath(""));
      List<Component> index = index(entries);
      assertEveryBundledFileIsListed(jar, entries, index);
      for (Component component : index) {
        for (String text : component.texts()) {
          assertThat(jar.getPath(NOTICES, text)).isNotEmptyFile();
        }
      }
      List<String> bundled = new ArrayList<>();
      for (String module :
          List.of(
              "collectives-core",
              "collectives-blas",
              "spark-collectives",
              "spark-collectives-ml")) {
        bundled.addAll(dependencies(Sparks.ROOT.resolve(module)));
      }
      for (String module : modules) {
        Path folder = Sparks.ROOT.resolve(module);
        bundled.addAll(dependencies(folder));
        assertThat(bundled)
            .isNotEmpty()
            .isSubsetOf(index.stream().map(Component::version).toList());
        // Maven filters resources, and must leave these as they are.
        for (Path text : filesUnder(folder.resolve("src/main/resources").resolve(NOTICES))) {
          assertThat(jar.getPath(NOTICES, text.getFileName().toString()))
              .hasSameBinaryContentAs(text);
        }
      }
    }
  }

  private static void assertEveryBundledFileIsListed(
      FileSystem jar, List<Path> entries, List<Component> index) {
    List<Path> unlisted = new ArrayList<>(entries);
    unlisted.removeIf(entry -> NEEDS_NO_ROW.matcher(entry.toString()).matches());
    for (String glob : index.stream().flatMap(row -> row.globs().stream()).toList()) {
      PathMatcher matcher = jar.getPathMatcher("glob:" + glob);
      assertThat(entries.stream().filter(matcher::matches)).as("files for " + glob).isNotEmpty();
      unlisted.removeIf(matcher::matches);
    }
    assertThat(unlisted).as("files without a row in " + NOTICES).isEmpty();
  }

  private static List<Path> filesUnder(Path folder) throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      return all.filter(Files::isRegularFile).toList();
    }
  }

  private static List<Component> index(List<Path> entries) throws IOException {
    List<Component> index = new ArrayList<>();
    for (Path entry : entries) {
      if (entry.startsWith(NOTICES) && entry.toString().endsWith(".md")) {
        Files.readAllLines(entry).stream()
            .filter(line -> line.startsWith("|"))
            .skip(2)
            .map(Component::parse)
            .forEach(index::add);
      }
    }
    return index;
  }

  /** Reads a module's dependencies from its POM, because some leave no version in the jar. */
  private static List<String> dependencies(Path module) throws Exception {
    XPath xpath = XPathFactory.newDefaultInstance().newXPath();
    List<String> coordinates = new ArrayList<>();
    DocumentBuilder parser = DocumentBuilderFactory.newDefaultInstance().newDocumentBuilder();
    Node parent = parser.parse(Sparks.ROOT.resolve("pom.xml").toFile());
    for (Node dependency :
        xpath.evaluateExpression(
            "/project/dependencies/dependency[not(scope='test' or scope='provided' or groupId='io.sparkcollectives')]",
            parser.parse(module.resolve("pom.xml").toFile()),
            XPathNodes.class)) {
      String version = xpath.evaluate("version", dependency);
      if (version.startsWith("${")) {
        version = xpath.evaluate("/project/properties/" + version.replaceAll("[${}]", ""), parent);
      }
      coordinates.add(
          xpath.evaluate("concat(groupId, ':', artifactId, ':')", dependency) + version);
    }

    return coordinates;
  }
}
