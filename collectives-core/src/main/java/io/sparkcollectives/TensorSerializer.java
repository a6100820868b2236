package io.sparkcollectives;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import io.sparkcollectives.internal.objects.TensorBytes;
import java.nio.IntBuffer;

/** Lets any Kryo carry a tensor, with nothing else to register. Users store what it writes. */
public final class TensorSerializer extends Serializer<Tensor> {
  private static final int CHUNK_ELEMENTS = 8192;

  @Override
  public void write(Kryo kryo, Output out, Tensor tensor) {
    int[] header = TensorBytes.header(tensor);
    out.writeByte(header[0]);
    out.writeByte(header[1]);
    out.writeInts(TensorBytes.shape(header));
    TensorBytes.elements(tensor, CHUNK_ELEMENTS).forEachRemaining(out::writeBytes);
  }

  @Override
  public Tensor read(Kryo kryo, Input in, Class<Tensor> type) {
    IntBuffer header =
        IntBuffer.allocate(TensorBytes.HEADER_INTS).put(in.readByte()).put(in.readByte());
    header.put(in.readInts(header.get(1)));
    return TensorBytes.read(
        header.array(),
        missing -> in.readBytes((int) Math.min(missing, CHUNK_ELEMENTS * Long.BYTES)));
  }
}
