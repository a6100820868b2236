package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.Samples;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Random;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.commons.math3.linear.Array2DRowRealMatrix;
import org.apache.commons.math3.linear.EigenDecomposition;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Principal components from the Gramian of the centred rows. That matrix stays spread over the
 * ranks, which find its largest eigenvectors by subspace iteration.
 */
public record Pca(int k, int iterations) implements Serializable {
  /** Vectors beyond the k wanted, which speed up the convergence of those. */
  private static final int SPARE = 12;

  private static final double TOLERANCE = 1e-9;

  /** The residual is the largest |C v - λ v|, relative to the first λ. */
  public record Model(
      double[][] components, double[] variances, double totalVariance, double residual)
      implements Serializable {
    public boolean hasConverged() {
      return residual <= TOLERANCE;
    }
  }

  public Model fit(SparkSession spark, Samples samples, int ranks, Progress progress) {
    int width = samples.width();
    long count = samples.count();
    if (k > width || count < 2) {
      throw new IllegalArgumentException(
          "--k is "
              + k
              + " for "
              + count
              + " rows of "
              + width
              + " features; expected 2 rows or more, and at least k features.");
    }
    double[] mean =
        Collectives.on(samples.rows())
            .ranks(ranks)
            .aggregate(
                width, (sums, row) -> Vectors.addScaled(1.0 / count, row, sums, 0), ReduceOp.SUM);
    JavaRDD<Row> centred =
        samples
            .rows()
            .map(
                row -> {
                  double[] values = row.toDense(width);
                  Vectors.addScaled(-1, mean, values);
                  return RowFactory.create(new org.apache.spark.ml.linalg.DenseVector(values));
                });
    Dataset<Row> gramian =
        Mc2.gramian("x")
            .ranks(ranks)
            .transform(
                spark.createDataFrame(
                    centred, new StructType().add("x", SQLDataTypes.VectorType())));
    return Collectives.on(gramian)
        .ranks(ranks)
        .run(
            (comm, rows) -> {
              SortedMap<Integer, double[]> band = new TreeMap<>();
              rows.forEach(
                  row ->
                      band.put(
                          row.getInt(0),
                          row.<Double>getList(1).stream()
                              .mapToDouble(value -> value / (count - 1))
                              .toArray()));
              return iterate(comm, band, width, progress);
            });
  }

  private Model iterate(
      Communicator comm, SortedMap<Integer, double[]> band, int width, Progress progress) {
    double total =
        comm.sum(band.entrySet().stream().mapToDouble(row -> row.getValue()[row.getKey()]).sum());
    Random random = new Random(1);
    double[][] basis = new double[Math.min(width, k + SPARE)][width];
    for (int iteration = 1; ; iteration++) {
      orthonormalise(basis, random);
      double[][] images = multiply(comm, band, basis);
      EigenDecomposition small = project(basis, images);
      double[][] vectors = rotate(basis, small);
      basis = rotate(images, small);
      double[] variances = Arrays.copyOf(small.getRealEigenvalues(), k);
      double residual = 0;
      for (int c = 0; c < k && variances[0] > 0; c++) {
        double[] rest = basis[c].clone();
        Vectors.addScaled(-variances[c], vectors[c], rest);
        residual = Math.max(residual, Math.sqrt(Vectors.dot(rest, rest)) / variances[0]);
      }
      // Through a collective, so that no rank can decide otherwise than the rest.
      residual = comm.max(residual);
      progress.report(comm, "iteration %3d: residual %.1e", iteration, residual);
      if (residual <= TOLERANCE || iteration >= iterations) {
        return new Model(
            Stream.of(vectors).limit(k).map(Pca::upright).toArray(double[][]::new),
            variances,
            total,
            residual);
      }
    }
  }

  /** Each rank fills in its rows and leaves the others 0, so the sum is the whole product. */
  private static double[][] multiply(
      Communicator comm, SortedMap<Integer, double[]> band, double[][] basis) {
    double[][] images = new double[basis.length][basis[0].length];
    band.forEach(
        (index, row) -> {
          for (int c = 0; c < basis.length; c++) {
            images[c][index] = Vectors.dot(row, basis[c]);
          }
        });
    Stream.of(images).forEach(image -> comm.allReduce(Tensor.of(image), ReduceOp.SUM));
    return images;
  }

  private static EigenDecomposition project(double[][] basis, double[][] images) {
    double[][] small = new double[basis.length][basis.length];
    for (int i = 0; i < basis.length; i++) {
      for (int j = 0; j <= i; j++) {
        small[i][j] = Vectors.dot(basis[i], images[j]);
        small[j][i] = small[i][j];
      }
    }
    return new EigenDecomposition(new Array2DRowRealMatrix(small, false));
  }

  private static double[][] rotate(double[][] vectors, EigenDecomposition small) {
    return small.getVT().multiply(new Array2DRowRealMatrix(vectors, false)).getData();
  }

  /** Gram-Schmidt, twice. A vector that is nearly spanned by those before is drawn anew. */
  private static void orthonormalise(double[][] basis, Random random) {
    for (int c = 0; c < basis.length; ) {
      double[] vector = basis[c];
      double before = Math.sqrt(Vectors.dot(vector, vector));
      for (int i = 0; i < 2 * c; i++) {
        Vectors.addScaled(-Vectors.dot(vector, basis[i % c]), basis[i % c], vector);
      }
      double length = Math.sqrt(Vectors.dot(vector, vector));
      boolean independent = length > 1e-10 * before;
      Arrays.setAll(vector, i -> independent ? vector[i] / length : random.nextGaussian());
      c += independent ? 1 : 0;
    }
  }

  /** With its largest entry positive, as the sign is otherwise arbitrary. */
  private static double[] upright(double[] vector) {
    double sign =
        Math.signum(Arrays.stream(vector).reduce(0, (a, b) -> Math.abs(b) > Math.abs(a) ? b : a));
    return Arrays.stream(vector).map(value -> sign * value).toArray();
  }
}
