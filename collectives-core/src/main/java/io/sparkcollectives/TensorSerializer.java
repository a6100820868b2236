package io.sparkcollectives;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;

/**
 * A tensor's Kryo form, which needs no registration. Users store it, so it must not change.
 *
 * @hidden Public only because Kryo instantiates it.
 */
@SuppressWarnings("InvalidBlockTag") // Error Prone does not know the tag @hidden.
public final class TensorSerializer extends Serializer<Tensor> {
  private static final int CHUNK_ELEMENTS = 8192;

  @Override
  public void write(Kryo kryo, Output out, Tensor tensor) {
    int[] shape = tensor.shape();
    out.writeByte(tensor.elementType().ordinal());
    out.writeByte(shape.length);
    out.writeInts(shape);
    tensor.span.toChunks(CHUNK_ELEMENTS).forEachRemaining(out::writeBytes);
  }

  @Override
  public Tensor read(Kryo kryo, Input in, Class<Tensor> type) {
    Tensor tensor = Tensor.zeros(ElementType.values()[in.readByte()], in.readInts(in.readByte()));
    int chunkBytes = CHUNK_ELEMENTS * Long.BYTES;
    tensor.span.fillFromChunks(missing -> in.readBytes((int) Math.min(missing, chunkBytes)));
    return tensor;
  }
}
