package io.sparkcollectives.internal.storage;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/** {@link Kernels} on the part of the Vector API that is the same from Java 17 to 25. */
final class VectorKernels extends Kernels {
  private static final VectorSpecies<Float> FLOATS = FloatVector.SPECIES_PREFERRED;

  private static final VectorSpecies<Integer> INTS = IntVector.SPECIES_PREFERRED;
  private static final VectorSpecies<Short> SHORTS =
      VectorSpecies.of(short.class, VectorShape.forBitSize(INTS.vectorBitSize() / 2));
  private static final int LANES = INTS.length();

  /** Whether the CPU has wide vectors. Without them the API is far slower than a plain loop. */
  @Override
  boolean suitsThisCpu() {
    return FLOATS.length() == LANES && LANES >= 8;
  }

  @Override
  void fromBfloat16(short[] in, float[] out, int from, int to) {
    int i = from;
    for (; i <= to - LANES; i += LANES) {
      load(in, i).lanewise(VectorOperators.LSHL, 16).reinterpretAsFloats().intoArray(out, i);
    }
    super.fromBfloat16(in, out, i, to);
  }

  @Override
  void toBfloat16(float[] in, short[] out, int from, int to) {
    int i = from;
    for (; i <= to - LANES; i += LANES) {
      IntVector bits = FloatVector.fromArray(FLOATS, in, i).reinterpretAsInts();
      store(
          dropBits(bits, 16)
              .blend(0x7FC0, bits.and(0x7FFFFFFF).compare(VectorOperators.GT, 0x7F800000)),
          out,
          i);
    }
    super.toBfloat16(in, out, i, to);
  }

  @Override
  void fromFloat16(short[] in, float[] out, int from, int to) {
    int i = from;
    for (; i <= to - LANES; i += LANES) {
      IntVector bits = load(in, i);
      IntVector magnitude = bits.and(0x7FFF);
      IntVector shifted = magnitude.lanewise(VectorOperators.LSHL, 13);
      // A subnormal is read as if it had the hidden one, which is then taken away.
      IntVector small =
          shifted.add(113 << 23).reinterpretAsFloats().sub(0x1p-14f).reinterpretAsInts();
      shifted
          .add(112 << 23)
          .blend(small, magnitude.lt(0x400))
          .blend(shifted.or(0x7F800000), magnitude.compare(VectorOperators.GE, 0x7C00))
          .or(bits.and(0x80000000))
          .reinterpretAsFloats()
          .intoArray(out, i);
    }
    super.fromFloat16(in, out, i, to);
  }

  @Override
  void toFloat16(float[] in, short[] out, int from, int to) {
    int i = from;
    for (; i <= to - LANES; i += LANES) {
      IntVector bits = FloatVector.fromArray(FLOATS, in, i).reinterpretAsInts();
      IntVector magnitude = bits.and(0x7FFFFFFF);
      // Beside 0.5 a float's last place is 2^-24, so the addition does the rounding.
      IntVector small =
          magnitude.reinterpretAsFloats().add(0.5f).reinterpretAsInts().sub(0x3F000000);
      IntVector half =
          dropBits(magnitude.sub(112 << 23), 13)
              .min(0x7C00)
              .blend(small, magnitude.lt(113 << 23))
              .blend(0x7E00, magnitude.compare(VectorOperators.GT, 0x7F800000));
      store(half.or(bits.lanewise(VectorOperators.LSHR, 16).and(0x8000)), out, i);
    }
    super.toFloat16(in, out, i, to);
  }

  /** Shifts right, rounding to nearest even. */
  private static IntVector dropBits(IntVector bits, int dropped) {
    return bits.add(bits.lanewise(VectorOperators.LSHR, dropped).and(1))
        .add((1 << (dropped - 1)) - 1)
        .lanewise(VectorOperators.LSHR, dropped);
  }

  private static IntVector load(short[] in, int at) {
    return (IntVector)
        ShortVector.fromArray(SHORTS, in, at).convertShape(VectorOperators.S2I, INTS, 0);
  }

  private static void store(IntVector values, short[] out, int at) {
    ((ShortVector) values.convertShape(VectorOperators.I2S, SHORTS, 0)).intoArray(out, at);
  }
}
