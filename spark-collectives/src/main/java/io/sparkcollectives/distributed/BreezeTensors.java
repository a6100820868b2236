package io.sparkcollectives.distributed;

import breeze.linalg.DenseMatrix;
import breeze.linalg.DenseMatrix$;
import breeze.linalg.DenseVector;
import breeze.linalg.DenseVector$;
import breeze.linalg.Matrix;
import breeze.linalg.SparseVector;
import breeze.linalg.Vector;
import breeze.storage.Zero$;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.SparseTensor;
import io.sparkcollectives.Storage;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Strides;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.spi.Tensors;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Map;
import scala.reflect.ClassTag;

/**
 * Copies between tensors and Breeze's vectors and matrices of Double, Float, Long, Int or Byte.
 * Views, strides and transposes are followed.
 */
public final class BreezeTensors {
  private static final Map<Class<?>, ElementType> TYPES =
      Map.of(
          double.class, ElementType.FLOAT64,
          float.class, ElementType.FLOAT32,
          long.class, ElementType.INT64,
          int.class, ElementType.INT32,
          byte.class, ElementType.INT8);

  private BreezeTensors() {}

  /** Copies a vector to a one-dimensional tensor of the same element type. */
  public static Tensor of(DenseVector<?> vector) {
    Span data = elements(Checks.present(vector, "vector").data());
    return Strides.gather(data, vector.offset(), 1, 0, vector.length(), vector.stride()).asTensor();
  }

  /** Copies a matrix to a tensor of shape (rows, columns). */
  public static Tensor of(DenseMatrix<?> matrix) {
    Span data = elements(Checks.present(matrix, "matrix").data());
    int rowStride = matrix.isTranspose() ? matrix.majorStride() : 1;
    int columnStride = matrix.isTranspose() ? 1 : matrix.majorStride();
    return Strides.gather(
            data, matrix.offset(), matrix.rows(), rowStride, matrix.cols(), columnStride)
        .asTensor(matrix.rows(), matrix.cols());
  }

  /** Copies any vector, such as a sparse one or a slice by indices, to a dense tensor. */
  public static <V> Tensor of(Vector<V> vector, ClassTag<V> element) {
    return of(Checks.present(vector, "vector").toDenseVector(Checks.present(element, "element")));
  }

  /** Copies any matrix, such as a sparse one or a slice by indices, to a dense tensor. */
  public static <V> Tensor of(Matrix<V> matrix, ClassTag<V> element) {
    Span values =
        Span.allocate(
            typeOf(Checks.present(element, "element").runtimeClass()),
            Shapes.size(new int[] {Checks.present(matrix, "matrix").rows(), matrix.cols()}));
    for (int i = 0; i < values.count(); i++) {
      Array.set(values.array(), i, matrix.apply(i / matrix.cols(), i % matrix.cols()));
    }
    return values.asTensor(matrix.rows(), matrix.cols());
  }

  /** Copies a sparse vector's active entries. */
  public static SparseTensor sparse(SparseVector<?> vector) {
    int used = Checks.present(vector, "vector").activeSize();
    Span values = elements(vector.data()).slice(0, used);
    return SparseTensor.of(
        vector.length(),
        Arrays.copyOf(vector.index(), used),
        values.copyAs(values.type()).asTensor());
  }

  /** Copies a one-dimensional tensor, converting its values as {@link Tensor#to} does. */
  public static <V> DenseVector<V> toVector(Tensor tensor, ClassTag<V> element) {
    int length = Tensors.shapeWith(1, tensor, "tensor")[0];
    return DenseVector$.MODULE$.create(array(tensor, element), 0, 1, length);
  }

  /** Copies a sparse tensor, converting its values as {@link Tensor#to} does. */
  @SuppressWarnings("unchecked")
  public static <V> SparseVector<V> toVector(SparseTensor tensor, ClassTag<V> element) {
    Object values = array(Checks.present(tensor, "tensor").values(), element);
    V zero = (V) Array.get(element.newArray(1), 0);
    return new SparseVector<>(tensor.indices(), values, tensor.length(), Zero$.MODULE$.apply(zero));
  }

  /** Copies a two-dimensional tensor to a column-major matrix, converting its values. */
  public static <V> DenseMatrix<V> toMatrix(Tensor tensor, ClassTag<V> element) {
    int[] shape = Tensors.shapeWith(2, tensor, "tensor");
    return DenseMatrix$.MODULE$.create(
        shape[0], shape[1], array(Tensors.transposed(tensor), element), 0, shape[0], false);
  }

  private static Object array(Tensor tensor, ClassTag<?> element) {
    return Span.of(tensor)
        .copyAs(typeOf(Checks.present(element, "element").runtimeClass()))
        .storage()
        .array();
  }

  private static Span elements(Object array) {
    return Storage.wrap(typeOf(array.getClass().getComponentType()), array).whole();
  }

  private static ElementType typeOf(Class<?> element) {
    ElementType type = TYPES.get(element);
    if (type == null) {
      throw Checks.badArgument(
          "The elements are %s; expected Double, Float, Long, Int or Byte.", element.getName());
    }
    return type;
  }
}
