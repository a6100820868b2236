package io.sparkcollectives.examples.input;

import java.io.Serializable;
import java.nio.charset.Charset;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Help.Visibility;
import picocli.CommandLine.Option;

/** The command line's options for reading an input. A null option is left to the file's content. */
public final class InputOptions implements Serializable {
  private static final long serialVersionUID = 1;

  /** How a job reads the column that {@code --label} names. */
  public enum LabelType {
    /** The job only leaves the column out. Unless the user has named it, it need not exist. */
    UNUSED,
    NUMBER,
    /** One of two numbers or texts. */
    CLASS,
    /** The job takes the column's text, and no features. */
    KEY
  }

  public final LabelType labelType;

  @Option(
      names = {"--label", "--column"},
      paramLabel = "NAME",
      description = "The column with the label, or for bloom the keys; by default 'label'.")
  @Nullable String label;

  @Option(
      names = "--ignore",
      showDefaultValue = Visibility.NEVER,
      paramLabel = "NAME",
      split = ",",
      description = "Columns that are not features.")
  String[] ignored = {};

  @Option(names = "--decimal", paramLabel = "MARK", description = "The decimal mark, '.' or ','.")
  public @Nullable Character decimal;

  @Option(names = "--delimiter", paramLabel = "MARK", description = "Separates CSV's cells.")
  @Nullable Character delimiter;

  @Option(names = "--escape", paramLabel = "MARK", description = "Escapes a quote: '\\' or '\"'.")
  @Nullable Character escape;

  @Option(
      names = "--header",
      negatable = true,
      description = "Whether CSV has a header. Without one, the columns are 1, 2 and so on.")
  @Nullable Boolean header;

  /** The charset's name, because a {@link Charset} cannot be serialized. */
  String encoding = "UTF-8";

  public InputOptions(LabelType labelType) {
    this.labelType = labelType;
  }

  @Option(
      names = "--encoding",
      paramLabel = "NAME",
      defaultValue = "UTF-8",
      description = "The encoding of text without a byte order mark, such as windows-1252.")
  void setEncoding(Charset charset) {
    encoding = charset.name();
  }

  String labelColumn() {
    return label == null ? "label" : label;
  }
}
