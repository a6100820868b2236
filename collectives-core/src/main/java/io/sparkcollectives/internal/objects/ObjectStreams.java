package io.sparkcollectives.internal.objects;

import io.sparkcollectives.internal.util.JavaObjects;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.io.Serializable;

/** Streams a user's object in Java serialization. Parts that are not Serializable use a codec. */
public final class ObjectStreams {
  private record Encoded(byte[] bytes) implements Serializable {}

  private ObjectStreams() {}

  public static void write(Object value, OutputStream target, ObjectCodec codec)
      throws IOException {
    ObjectOutputStream out =
        new ObjectOutputStream(target) {
          {
            enableReplaceObject(true);
          }

          @Override
          protected Object replaceObject(Object part) {
            return part instanceof Serializable ? part : new Encoded(codec.encode(part));
          }
        };
    out.writeObject(value);
    out.flush();
  }

  public static Object read(InputStream source, ObjectCodec codec)
      throws IOException, ClassNotFoundException {
    return new JavaObjects.UserObjectInput(source) {
      {
        enableResolveObject(true);
      }

      @Override
      protected Object resolveObject(Object part) {
        return part instanceof Encoded encoded ? codec.decode(encoded.bytes()) : part;
      }
    }.readObject();
  }
}
