package usage

// Wildcards on purpose: no name of ours may clash with Spark's or hide the variable `spark`.
import breeze.linalg.{DenseMatrix, DenseVector}
import io.sparkcollectives._
import io.sparkcollectives.distributed._
import io.sparkcollectives.local._
import io.sparkcollectives.mc2._
import io.sparkcollectives.mc2.distributed._
import io.sparkcollectives.ml._
import org.apache.spark.ml.Pipeline
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.ml.regression.LinearRegressionModel
import org.apache.spark.rdd._
import org.apache.spark.sql._
import org.apache.spark.sql.functions._
import org.scalatest.BeforeAndAfterAll
import org.scalatest.funsuite.AnyFunSuite
import scala.reflect.classTag

final case class Share(rank: Int, share: Double)

class ScalaSuite extends AnyFunSuite with BeforeAndAfterAll {
  private lazy val spark =
    SparkSession.builder().master("local[3]").config("spark.ui.enabled", false).getOrCreate()

  private def numbers: RDD[Int] = spark.sparkContext.parallelize(1 to 6, 3)

  override def afterAll(): Unit = spark.stop()

  test("lambdas need no types") {
    val sums = Collectives.on(numbers).aggregate(2, (acc, n) => acc(n % 2) += n, ReduceOp.SUM)
    assert(sums.toSeq == Seq(12.0, 9.0))
    val ranks = Collectives.on(numbers).ranks(2).run((comm, _) => comm.sum(1L))
    assert(ranks == 2L)
  }

  test("Scala's iterators go in and out, and the result is a typed RDD") {
    val shares: RDD[Share] = Collectives.on(numbers).mapPartitions(
      (comm, items) => {
        val own = items.sum.toDouble
        Iterator(Share(comm.rank, own / comm.sum(own)))
      },
      classTag[Share])
    val expected = Array(Share(0, 3.0 / 21), Share(1, 7.0 / 21), Share(2, 11.0 / 21))
    assert(shares.collect().sameElements(expected))
  }

  test("an RDD of primitives collects to a primitive array") {
    val offsets: Array[Long] = Collectives.on(numbers)
      .mapPartitions((comm, items) => items.map(_ + comm.max(comm.rank.toLong)), classTag[Long])
      .collect()
    assert(offsets.toSeq == (3L to 8L))
  }

  test("Breeze values convert both ways, and travel as objects") {
    val results = LocalGroup.run(2, comm => {
      val tensor = BreezeTensors.of(DenseMatrix((1.0, 2.0), (3.0, 4.0)).t * (comm.rank + 1.0))
      comm.allReduce(tensor, ReduceOp.SUM)
      val merged = comm.allReduceObject[DenseVector[Double]](DenseVector(1.0, comm.rank), _ + _)
      BreezeTensors.toMatrix[Double](tensor, classTag) * merged
    })
    assert(results.get(1) == DenseVector(15.0, 24.0))
  }

  test("an operator takes Breeze's matrices") {
    val matrix = DenseMatrix((1.0, 2.0), (3.0, 4.0))
    val results = LocalGroup.run(2, comm =>
      MatMulAllReduce.on(comm).weight(BreezeTensors.of(matrix.t)).prepare().run(BreezeTensors.of(matrix)))
    assert(BreezeTensors.toMatrix[Double](results.get(0), classTag) == matrix * matrix.t * 2.0)
  }

  test("an estimator's setters chain, and it fits inside a Pipeline") {
    import spark.implicits._
    val points = (1 to 9).map(x => (3.0 + 2 * x, Vectors.dense(x.toDouble))).toDF("y", "features")
    val estimator = new LinearRegression().setRanks(2).setLabelCol("y")
    val fitted = new Pipeline().setStages(Array(estimator)).fit(points)
    val model = fitted.stages.collectFirst { case linear: LinearRegressionModel => linear }.get
    assert(math.abs(model.intercept - 3) < 1e-9 && math.abs(model.coefficients(0) - 2) < 1e-9)
    assert(model.parent.isInstanceOf[LinearRegression])
  }

  test("DataFrame calls mix with Spark's functions") {
    import spark.implicits._
    val rows = Seq((0, Seq(1.0, 2.0)), (0, Seq(3.0, 4.0))).toDF("group", "x")
    val weights = Mc2.gramian("x").transform(rows).withColumn("group", lit(0))
    val products = Mc2.groupedMatMul(weights).ranks(2).outputCol("z").transform(rows)
    assert(products.select($"z").as[Seq[Double]].collect().toSeq == Seq(Seq(38, 54), Seq(86, 122)))
    assert(Collectives.on(products).reduce("z", ReduceOp.MAX) == Tensor.of(Array(86.0, 122.0)))
  }
}
