package io.sparkcollectives.internal.spark;

import java.util.function.UnaryOperator;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.util.RpcUtils;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Lets any task ask the driver a question and wait for the answer, through Spark's own RPC. */
public final class DriverEndpoint implements RpcEndpoint {
  private final RpcEnv rpc;
  private final UnaryOperator<byte[]> answer;

  private DriverEndpoint(RpcEnv rpc, UnaryOperator<byte[]> answer) {
    this.rpc = rpc;
    this.answer = answer;
  }

  /** Opens an endpoint that lasts until the context stops. {@code answer} must return soon. */
  public static void open(SparkContext context, String name, UnaryOperator<byte[]> answer) {
    RpcEnv rpc = context.env().rpcEnv();
    var unused = rpc.setupEndpoint(name, new DriverEndpoint(rpc, answer));
  }

  /** Asks and waits. A question is bytes, because Spark's RPC may not see a job's classes. */
  public static byte[] ask(String name, byte[] question) {
    SparkEnv env = SparkEnv.get();
    return RpcUtils.makeDriverRef(name, env.conf(), env.rpcEnv())
        .<byte[]>askSync(question, ScalaInterop.anyTag());
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpc;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext caller) {
    return new AbstractPartialFunction<>() {
      @Override
      public boolean isDefinedAt(Object question) {
        return question instanceof byte[];
      }

      @Override
      public BoxedUnit apply(Object question) {
        caller.reply(answer.apply((byte[]) question));
        return BoxedUnit.UNIT;
      }
    };
  }
}
