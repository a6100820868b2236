package io.sparkcollectives.distributed;

import io.sparkcollectives.SparseTensor;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Tensors;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;

/**
 * Copies between tensors and MLlib's vectors and matrices. For a result in the older {@code mllib}
 * types, use their {@code Vectors.fromML} and {@code Matrices.fromML}.
 */
public final class MllibTensors {
  private MllibTensors() {}

  /** Copies a dense or sparse vector to a FLOAT64 tensor. */
  public static Tensor of(Vector vector) {
    return Tensor.of(Checks.present(vector, "vector").toArray().clone());
  }

  /** Copies a vector of the older {@code mllib} package to a FLOAT64 tensor. */
  public static Tensor of(org.apache.spark.mllib.linalg.Vector vector) {
    return of(Checks.present(vector, "vector").asML());
  }

  /** Copies a dense or sparse matrix to a FLOAT64 tensor of shape (rows, columns). */
  public static Tensor of(Matrix matrix) {
    // The column-major array of the transpose is the row-major array of the matrix.
    return Tensor.of(
        Checks.present(matrix, "matrix").transpose().toArray(), matrix.numRows(), matrix.numCols());
  }

  /** Copies a matrix of the older {@code mllib} package to a FLOAT64 tensor. */
  public static Tensor of(org.apache.spark.mllib.linalg.Matrix matrix) {
    return of(Checks.present(matrix, "matrix").asML());
  }

  /** Copies a vector's nonzero entries to a sparse FLOAT64 tensor. */
  public static SparseTensor sparse(Vector vector) {
    SparseVector entries = Checks.present(vector, "vector").toSparse();
    return SparseTensor.of(entries.size(), entries.indices(), Tensor.of(entries.values().clone()));
  }

  /** Copies a one-dimensional tensor of any element type. */
  public static DenseVector toVector(Tensor tensor) {
    Tensors.shapeWith(1, tensor, "tensor");
    return new DenseVector(tensor.toDoubleArray());
  }

  /** Copies a sparse tensor of any element type. */
  public static SparseVector toVector(SparseTensor tensor) {
    return new SparseVector(
        Checks.present(tensor, "tensor").length(),
        tensor.indices(),
        tensor.values().toDoubleArray());
  }

  /** Copies a two-dimensional tensor of any element type to a column-major matrix. */
  public static DenseMatrix toMatrix(Tensor tensor) {
    int[] shape = Tensors.shapeWith(2, tensor, "tensor");
    return new DenseMatrix(shape[0], shape[1], Tensors.transposed(tensor).toDoubleArray());
  }
}
