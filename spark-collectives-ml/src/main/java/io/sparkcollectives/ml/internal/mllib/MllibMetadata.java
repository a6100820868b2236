package io.sparkcollectives.ml.internal.mllib;

import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructField;
import scala.Option;

/** Reads the metadata of columns as MLlib's estimators do. */
public final class MllibMetadata {
  private MllibMetadata() {}

  /** The number of classes in the label column's metadata, or 0 if that has none. */
  public static int declaredClasses(Dataset<?> data, String label) {
    Option<Object> classes = MetadataUtils.getNumClasses(field(data, label));
    return classes.isDefined() ? (Integer) classes.get() : 0;
  }

  /** Each feature's number of categories, or 0. Features beyond the array's end have none. */
  public static int[] categories(Dataset<?> data, String vectors) {
    Map<Integer, Integer> counts = new HashMap<>();
    for (var each = MetadataUtils.getCategoricalFeatures(field(data, vectors)).iterator();
        each.hasNext(); ) {
      var feature = each.next();
      counts.put((Integer) feature._1(), (Integer) feature._2());
    }
    int width = counts.isEmpty() ? 0 : Collections.max(counts.keySet()) + 1;
    return IntStream.range(0, width).map(feature -> counts.getOrDefault(feature, 0)).toArray();
  }

  private static StructField field(Dataset<?> data, String column) {
    return data.select(data.col(column)).schema().fields()[0];
  }
}
