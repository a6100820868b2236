package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Times XGBoost4J's allReduce in our executors. Reflection spares the build its jar. */
final class XgboostPeer {
  private static final String PACKAGE = "ml.dmlc.xgboost4j.java.";

  private XgboostPeer() {}

  static double[] measure(Communicator comm, List<CollectiveCase> cases) throws Exception {
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    Object tracker = null;
    Map<String, Object> arguments = new HashMap<>();
    if (comm.rank() == 0) {
      tracker =
          loader
              .loadClass(PACKAGE + "RabitTracker")
              .getConstructor(int.class, String.class, int.class, int.class)
              .newInstance(comm.size(), "127.0.0.1", 0, 60);
      tracker.getClass().getMethod("start").invoke(tracker);
      ((Map<?, ?>) tracker.getClass().getMethod("getWorkerArgs").invoke(tracker))
          .forEach((name, value) -> arguments.put(name.toString(), value));
    }
    Map<String, Object> mine = comm.broadcastObject(arguments, 0);
    mine.put("dmlc_task_id", String.valueOf(comm.rank()));
    Class<?> communicator = loader.loadClass(PACKAGE + "Communicator");
    Class<?> reducers = loader.loadClass(PACKAGE + "Communicator$OpType");
    Object sum = reducers.getField("SUM").get(null);
    Method allReduce = communicator.getMethod("allReduce", float[].class, reducers);
    communicator.getMethod("init", Map.class).invoke(null, mine);
    double[] seconds = new double[cases.size()];
    for (int i = 0; i < seconds.length; i++) {
      seconds[i] =
          cases.get(i).measure(comm, comm, data -> (float[]) allReduce.invoke(null, data, sum));
    }
    communicator.getMethod("shutdown").invoke(null);
    if (tracker != null) {
      tracker.getClass().getMethod("waitFor", long.class).invoke(tracker, 60L);
    }
    return seconds;
  }
}
