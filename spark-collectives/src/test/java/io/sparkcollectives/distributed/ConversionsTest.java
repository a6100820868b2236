package io.sparkcollectives.distributed;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import breeze.linalg.DenseMatrix$;
import breeze.linalg.DenseVector$;
import io.sparkcollectives.SparseTensor;
import io.sparkcollectives.Tensor;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vectors;
import org.junit.jupiter.api.Test;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

class ConversionsTest {
  private static final Tensor MATRIX = Tensor.of(new double[] {1, 2, 3, 4, 5, 6}, 2, 3);
  private static final ClassTag<Object> DOUBLE = ClassTag$.MODULE$.apply(double.class);

  @Test
  void mllibMatricesInEitherOrder() {
    DenseMatrix columnMajor = new DenseMatrix(2, 3, new double[] {1, 4, 2, 5, 3, 6});
    assertThat(MllibTensors.of(columnMajor)).isEqualTo(MATRIX);
    assertThat(MllibTensors.of(new DenseMatrix(2, 3, MATRIX.toDoubleArray(), true)))
        .isEqualTo(MATRIX);
    assertThat(MllibTensors.of(org.apache.spark.mllib.linalg.Matrices.fromML(columnMajor)))
        .isEqualTo(MATRIX);
    assertThat(
            MllibTensors.of(
                    Matrices.sparse(2, 2, new int[] {0, 0, 1}, new int[] {0}, new double[] {7}))
                .toDoubleArray())
        .containsExactly(0, 7, 0, 0);
    assertThat(MllibTensors.toMatrix(MATRIX).values()).containsExactly(1, 4, 2, 5, 3, 6);
  }

  @Test
  void mllibVectors() {
    var sparse = Vectors.sparse(4, new int[] {1, 3}, new double[] {5, 6});
    assertThat(MllibTensors.of(sparse).toDoubleArray()).containsExactly(0, 5, 0, 6);
    assertThat(MllibTensors.toVector(MllibTensors.sparse(sparse)).indices()).containsExactly(1, 3);
    assertThat(MllibTensors.toVector(Tensor.of(new float[] {0, 5, 0, 6}))).isEqualTo(sparse);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> MllibTensors.toVector(MATRIX))
        .withMessageContaining("[2, 3]; expected 1 dimension");
  }

  @Test
  void breezeViews() {
    float[] data = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    assertThat(BreezeTensors.of(DenseVector$.MODULE$.create(data, 9, -4, 3)))
        .isEqualTo(Tensor.of(new float[] {9, 5, 1}));
    assertThat(BreezeTensors.of(DenseMatrix$.MODULE$.create(2, 3, data, 1, 4, false)))
        .isEqualTo(Tensor.of(new float[] {1, 5, 9, 2, 6, 10}, 2, 3));
    assertThat(BreezeTensors.of(DenseMatrix$.MODULE$.create(2, 3, data, 1, 4, true)))
        .isEqualTo(Tensor.of(new float[] {1, 2, 3, 5, 6, 7}, 2, 3));
  }

  @Test
  void toBreeze() {
    var matrix = BreezeTensors.toMatrix(MATRIX, DOUBLE);
    assertThat(matrix.apply(1, 0)).isEqualTo(4.0);
    assertThat(BreezeTensors.of(matrix, DOUBLE)).isEqualTo(MATRIX);
    assertThat(BreezeTensors.toVector(Tensor.of(new int[] {3, 4}), DOUBLE).apply(1)).isEqualTo(4.0);
    var sparse =
        BreezeTensors.toVector(
            SparseTensor.of(3, new int[] {2}, Tensor.of(new float[] {8})), DOUBLE);
    assertThat(sparse.apply(0)).isEqualTo(0.0);
    assertThat(BreezeTensors.of(sparse, DOUBLE).toDoubleArray()).containsExactly(0, 0, 8);
    assertThat(BreezeTensors.sparse(sparse).indices()).containsExactly(2);
  }
}
