package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.nearest.RecommendCall;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/**
 * Recommends each user's k best items by an ALS model. The result has the form of {@code
 * recommendForAllUsers}: the user, and {@code recommendations}, an array of (item, rating), best
 * first. Tables name users and items by the model's {@code userCol} and {@code itemCol}.
 */
public final class Recommender {
  private final ALSModel model;
  private final RecommendCall call;

  Recommender(ALSModel model) {
    this(
        model,
        new RecommendCall(
            10, model.getUserCol(), model.getItemCol(), null, null, null, GangRequest.DEFAULT));
  }

  private Recommender(ALSModel model, RecommendCall call) {
    this.model = model;
    this.call = call;
  }

  /** Sets the most items for each user, from 1 to 100,000; 10 by default. */
  public Recommender k(int k) {
    return with(k, call.exclude(), call.users(), call.items(), call.request());
  }

  /** Leaves out the table's pairs of a user and an item, such as those that are rated already. */
  public Recommender exclude(Dataset<?> pairs) {
    return with(
        call.k(), Checks.present(pairs, "exclude"), call.users(), call.items(), call.request());
  }

  /** Recommends only for the table's users. */
  public Recommender users(Dataset<?> users) {
    return with(
        call.k(), call.exclude(), Checks.present(users, "users"), call.items(), call.request());
  }

  /** Recommends only the table's items. */
  public Recommender items(Dataset<?> items) {
    return with(
        call.k(), call.exclude(), call.users(), Checks.present(items, "items"), call.request());
  }

  /** Shards the items over a gang of that size, even if they fit on one executor. */
  public Recommender ranks(int ranks) {
    return with(
        call.k(), call.exclude(), call.users(), call.items(), call.request().withRanks(ranks));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public Recommender option(String name, String value) {
    return with(
        call.k(),
        call.exclude(),
        call.users(),
        call.items(),
        call.request().withOption(name, value));
  }

  private Recommender with(
      int k,
      @Nullable Dataset<?> exclude,
      @Nullable Dataset<?> users,
      @Nullable Dataset<?> items,
      GangRequest request) {
    return new Recommender(
        model,
        new RecommendCall(k, call.userCol(), call.itemCol(), exclude, users, items, request));
  }

  /** Returns the recommendations, as a lazy DataFrame. */
  public Dataset<Row> run() {
    return call.run(model.userFactors(), model.itemFactors());
  }
}
