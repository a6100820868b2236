package io.sparkcollectives;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.SerializerInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import scala.reflect.ClassTag;

/**
 * Tensors as release 0.1.0 stored them. The files in {@code stored/0.1.0} are never written again:
 * they come from {@link #main}, run with that release's jar.
 */
class StoredTensorsTest {
  enum Format {
    JAVA,
    KRYO,
    SPARK_KRYO,
    /** With spark.kryo.unsafe=false, which changes the order of bytes. */
    SPARK_KRYO_SAFE,
    /** With our classes in spark.kryo.classesToRegister, which puts numbers for their names. */
    SPARK_KRYO_REGISTERED;

    byte[] write(List<Object> values) throws IOException {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      switch (this) {
        case JAVA -> {
          try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(values);
          }
        }
        case KRYO -> {
          try (Output out = new Output(bytes)) {
            new Kryo().writeClassAndObject(out, values);
          }
        }
        default -> {
          ByteBuffer buffer = spark().serialize(values, ClassTag.apply(Object.class));
          bytes.write(buffer.array(), buffer.arrayOffset() + buffer.position(), buffer.remaining());
        }
      }
      return bytes.toByteArray();
    }

    Object read(byte[] bytes) throws IOException, ClassNotFoundException {
      return switch (this) {
        case JAVA -> new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject();
        case KRYO -> new Kryo().readClassAndObject(new Input(bytes));
        default -> spark().deserialize(ByteBuffer.wrap(bytes), ClassTag.apply(Object.class));
      };
    }

    private SerializerInstance spark() {
      SparkConf conf = new SparkConf(false);
      if (this == SPARK_KRYO_SAFE) {
        conf.set("spark.kryo.unsafe", "false");
      } else if (this == SPARK_KRYO_REGISTERED) {
        conf.registerKryoClasses(new Class<?>[] {Tensor.class, SparseTensor.class});
      }
      return new KryoSerializer(conf).newInstance();
    }

    byte[] stored() throws IOException {
      try (InputStream in = getClass().getResourceAsStream("/stored/0.1.0/" + this + ".bin")) {
        return in.readAllBytes();
      }
    }
  }

  private static List<Object> samples() {
    double[] values = {1, -2, 3.5, -0.0, 100, Double.NaN, Double.NEGATIVE_INFINITY, 0.1};
    List<Object> samples = new ArrayList<>();
    for (ElementType type :
        List.of(
            ElementType.INT8,
            ElementType.INT32,
            ElementType.INT64,
            ElementType.FLOAT16,
            ElementType.BFLOAT16,
            ElementType.FLOAT32,
            ElementType.FLOAT64)) {
      Tensor whole = Tensor.of(values, 2, 2, 2).to(type);
      samples.addAll(List.of(whole, whole.reshape(4, 2).slice(1, 3), whole.slice(1, 1)));
    }
    // Longer than the pieces in which Kryo's serializer copies.
    samples.add(
        Tensor.of(IntStream.range(0, 8200).map(i -> i % 251).toArray()).to(ElementType.INT8));
    samples.add(SparseTensor.of(9, new int[] {2, 7}, Tensor.of(new float[] {1.5f, -4})));
    return samples;
  }

  /** Tensor.equals takes -0 for 0, and SparseTensor has none. */
  private static List<?> contents(Object sample) {
    Tensor dense = sample instanceof SparseTensor sparse ? sparse.toDense() : (Tensor) sample;
    return List.of(sample.getClass(), dense, dense.toString());
  }

  @ParameterizedTest
  @EnumSource
  void areReadWhole(Format format) throws Exception {
    List<?> read = (List<?>) format.read(format.stored());
    assertThat(read.stream().map(StoredTensorsTest::contents).toList())
        .isEqualTo(samples().stream().map(StoredTensorsTest::contents).toList());
  }

  @ParameterizedTest
  @EnumSource
  void areStillWrittenSoAndNameNoInternalClass(Format format) throws IOException {
    byte[] written = format.write(samples());
    assertThat(new String(written, ISO_8859_1)).doesNotContain("internal");
    assertThat(written).isEqualTo(format.stored());
  }

  public static void main(String[] folder) throws IOException {
    for (Format format : Format.values()) {
      Files.write(Path.of(folder[0], format + ".bin"), format.write(samples()));
    }
  }
}
