package io.sparkcollectives;

import static io.sparkcollectives.internal.util.Checks.require;

import com.esotericsoftware.kryo.DefaultSerializer;
import io.sparkcollectives.internal.storage.Shapes;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A dense, row-major array of up to 2^31 - 1 elements in up to 16 dimensions. Factories wrap the
 * given array without copying it, and views share their elements with the tensor that they view.
 */
@DefaultSerializer(TensorSerializer.class)
public final class Tensor implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int PRINTED_ELEMENTS = 16;

  final transient Span span;
  final transient int[] shape;

  Tensor(Span span, int[] shape) {
    this.span = span;
    this.shape = shape;
  }

  /** Wraps the array without copying it. With no shape, the tensor has one dimension. */
  public static Tensor of(float[] values, int... shape) {
    return wrap(ElementType.FLOAT32, values, shape);
  }

  /** Wraps the array without copying it. With no shape, the tensor has one dimension. */
  public static Tensor of(double[] values, int... shape) {
    return wrap(ElementType.FLOAT64, values, shape);
  }

  /** Wraps the array without copying it. With no shape, the tensor has one dimension. */
  public static Tensor of(int[] values, int... shape) {
    return wrap(ElementType.INT32, values, shape);
  }

  /** Wraps the array without copying it. With no shape, the tensor has one dimension. */
  public static Tensor of(long[] values, int... shape) {
    return wrap(ElementType.INT64, values, shape);
  }

  /** Wraps the array without copying it. With no shape, the tensor has one dimension. */
  public static Tensor of(byte[] values, int... shape) {
    return wrap(ElementType.INT8, values, shape);
  }

  /** Wraps the bit patterns of FLOAT16 or BFLOAT16 values. */
  public static Tensor ofBits(ElementType type, short[] bits, int... shape) {
    require(
        Checks.present(type, "type").bytes() == 2,
        "ofBits needs FLOAT16 or BFLOAT16, but type is %s.",
        type);
    return wrap(type, bits, shape);
  }

  /** A new tensor of zeros on the heap. */
  public static Tensor zeros(ElementType type, int... shape) {
    int[] own = Checks.present(shape, "shape").clone();
    return new Tensor(Span.allocate(Checks.present(type, "type"), Shapes.size(own)), own);
  }

  private static Tensor wrap(ElementType type, Object array, int[] shape) {
    Span span = Storage.wrap(type, Checks.present(array, "values")).whole();
    Tensor flat = new Tensor(span, new int[] {span.count()});
    return Checks.present(shape, "shape").length == 0 ? flat : flat.reshape(shape);
  }

  public ElementType elementType() {
    return span.type();
  }

  /** A copy of the dimensions, outermost first. */
  public int[] shape() {
    return shape.clone();
  }

  /** The number of elements. */
  public long size() {
    return span.count();
  }

  /** A view of the same elements in another shape. */
  public Tensor reshape(int... shape) {
    int[] own = Checks.present(shape, "shape").clone();
    if (Shapes.size(own) != span.count()) {
      throw Checks.badArgument(
          "Shape %s needs %d elements, but there are %d.",
          Arrays.toString(own), Shapes.size(own), span.count());
    }
    return new Tensor(span, own);
  }

  /** A view of the rows from {@code from} up to but not including {@code to}, along axis 0. */
  public Tensor slice(int from, int to) {
    int rows = shape[0];
    if (from < 0 || from > to || to > rows) {
      throw Checks.badArgument(
          "Cannot slice rows %d to %d of a tensor with %d rows.", from, to, rows);
    }
    int row = Shapes.rowSize(shape);
    return new Tensor(span.slice(from * row, (to - from) * row), Shapes.withRows(shape, to - from));
  }

  /**
   * A copy in the given type, rounded to nearest even. A value outside an integer type's range is
   * narrowed as a Java cast narrows it.
   */
  public Tensor to(ElementType type) {
    return new Tensor(span.copyAs(Checks.present(type, "type")), shape);
  }

  /** A copy of the elements in row-major order, converted as by {@link #to}. */
  public float[] toFloatArray() {
    return (float[]) span.copyAs(ElementType.FLOAT32).array();
  }

  /** A copy of the elements in row-major order, converted as by {@link #to}. */
  public double[] toDoubleArray() {
    return (double[]) span.copyAs(ElementType.FLOAT64).array();
  }

  /** A copy of the elements in row-major order, converted as by {@link #to}. */
  public int[] toIntArray() {
    return (int[]) span.copyAs(ElementType.INT32).array();
  }

  /** A copy of the elements in row-major order, converted as by {@link #to}. */
  public long[] toLongArray() {
    return (long[]) span.copyAs(ElementType.INT64).array();
  }

  /** A copy of the elements in row-major order, converted as by {@link #to}. */
  public byte[] toByteArray() {
    return (byte[]) span.copyAs(ElementType.INT8).array();
  }

  /** A writable view of a FLOAT32 tensor. */
  public FloatBuffer asFloatBuffer() {
    return view(FloatBuffer.class);
  }

  /** A writable view of a FLOAT64 tensor. */
  public DoubleBuffer asDoubleBuffer() {
    return view(DoubleBuffer.class);
  }

  /** A writable view of an INT32 tensor. */
  public IntBuffer asIntBuffer() {
    return view(IntBuffer.class);
  }

  /** A writable view of an INT64 tensor. */
  public LongBuffer asLongBuffer() {
    return view(LongBuffer.class);
  }

  /** A writable view of an INT8 tensor. */
  public ByteBuffer asByteBuffer() {
    return view(ByteBuffer.class);
  }

  /** A writable view of the bit patterns of a FLOAT16 or BFLOAT16 tensor. */
  public ShortBuffer asShortBuffer() {
    return view(ShortBuffer.class);
  }

  private <B extends Buffer> B view(Class<B> kind) {
    Buffer buffer = span.buffer();
    require(
        kind.isInstance(buffer),
        "A %s tensor cannot be viewed as a %s. Convert it with to(...) first.",
        elementType(),
        kind.getSimpleName());
    return kind.cast(buffer);
  }

  /** Whether the other has the same type, shape and values; NaN equals NaN, and 0 equals -0. */
  @Override
  public boolean equals(@Nullable Object other) {
    if (!(other instanceof Tensor that)
        || elementType() != that.elementType()
        || !Arrays.equals(shape, that.shape)) {
      return false;
    }
    return elementType().bytes() == 2
        ? to(ElementType.FLOAT32).equals(that.to(ElementType.FLOAT32))
        : span.buffer().equals(that.span.buffer());
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(shape) + Arrays.hashCode(toLongArray());
  }

  @Override
  public String toString() {
    int shown = Math.min(span.count(), PRINTED_ELEMENTS);
    Tensor head = new Tensor(span.slice(0, shown), new int[] {shown});
    String values =
        switch (elementType()) {
          case INT8, INT32, INT64 -> Arrays.toString(head.toLongArray());
          case FLOAT16, BFLOAT16, FLOAT32 -> Arrays.toString(head.toFloatArray());
          case FLOAT64 -> Arrays.toString(head.toDoubleArray());
        };
    String list = shown < span.count() ? values.replace("]", ", ...]") : values;
    return elementType() + Arrays.toString(shape) + " " + list;
  }

  private Object writeReplace() {
    return new Serialized(elementType(), span.compactArray(), shape);
  }

  /** A tensor's Java-serialized form. Stored bytes name this record and its components. */
  private record Serialized(ElementType type, Object array, int[] shape) implements Serializable {
    private Object readResolve() {
      return wrap(type, array, shape);
    }
  }
}
