package io.sparkcollectives.internal.objects;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.memory.Tensors;
import java.nio.ByteBuffer;

/** Lets any Kryo carry a tensor, with nothing else to register. */
public final class TensorSerializer extends Serializer<Tensor> {
  private static final int CHUNK = 8192;

  @Override
  public void write(Kryo kryo, Output out, Tensor tensor) {
    int[] shape = tensor.shape();
    out.writeByte(tensor.elementType().ordinal());
    out.writeByte(shape.length);
    out.writeInts(shape);
    Span values = Tensors.span(tensor);
    byte[] bytes = new byte[Math.min(CHUNK, values.count()) * values.type().bytes()];
    Span chunk = Storage.view(values.type(), ByteBuffer.wrap(bytes)).whole();
    for (int done = 0, n; done < values.count(); done += n) {
      n = Math.min(CHUNK, values.count() - done);
      values.copyTo(done, chunk, 0, n);
      out.writeBytes(bytes, 0, n * values.type().bytes());
    }
  }

  @Override
  public Tensor read(Kryo kryo, Input in, Class<Tensor> type) {
    Tensor tensor = Tensor.zeros(ElementType.values()[in.readByte()], in.readInts(in.readByte()));
    Span values = Tensors.span(tensor);
    for (int done = 0, n; done < values.count(); done += n) {
      n = Math.min(CHUNK, values.count() - done);
      ByteBuffer bytes = ByteBuffer.wrap(in.readBytes(n * values.type().bytes()));
      Storage.view(values.type(), bytes).whole().copyTo(0, values, done, n);
    }
    return tensor;
  }
}
