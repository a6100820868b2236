package io.sparkcollectives.architecture;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.AccessTarget.CodeUnitAccessTarget;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaMethodReference;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.sparkcollectives.internal.spark.SparkProbe;
import java.lang.reflect.Method;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.linalg.Vectors$;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructField;
import org.junit.jupiter.api.Test;
import scala.Option;

/** Spark's private API may change with any release, so only a few known packages call it. */
class PrivateApiTest {
  private static final JavaClasses CLASSES = ArchitectureTest.CLASSES;
  private static final String ROOT = "io.sparkcollectives";
  private static final String SPARK = "org.apache.spark.";

  /**
   * Spark's public classes, and Catalyst's for rows, which its data source API has too. It takes a
   * list, because Catalyst and other internals are public to Scala.
   */
  private static final Pattern PUBLIC_CLASSES =
      Pattern.compile(
          String.join(
              "|",
              "(api|broadcast|ml|mllib|resource|sql\\.sources|sql\\.types)\\..*",
              "Spark(Conf|Context|Files|StatusTracker)|Task(Context|EndReason|FailedReason)|Partition|Resubmitted\\$",
              "ExceptionFailure|ExecutorLostFailure|rdd\\.RDD|storage\\.StorageLevel",
              "scheduler\\.(SparkListener\\w*|StageInfo)",
              "serializer\\.(JavaSerializer|SerializerInstance|(Des|S)erializationStream)",
              "sql\\.(AnalysisException|Column|Dataset|Encoder|Row(Factory)?|RuntimeConfig|SQLContext|SparkSession(Extensions)?|functions)",
              "util\\.(\\w+Accumulator|SerializableConfiguration|SizeEstimator|Task\\w+Listener)",
              "network\\.util\\.JavaUtils", // Not public, but what parses the sizes in Spark's own
              // settings.
              "sql\\.catalyst\\.(InternalRow|util\\.(Array|Map)Data)|unsafe\\.types\\.UTF8String",
              "sql\\.catalyst\\.expressions\\.(GenericInternalRow|JoinedRow|SpecializedGetters|UnsafeRow|UnsafeArrayData)"));

  private static boolean mayUsePrivateApi(JavaClass type) {
    return type.getPackageName().startsWith(ROOT + ".internal.spark")
        || type.getPackageName().equals(ROOT + ".ml.internal.mllib")
        || type.getSimpleName().equals("NearestJoinRule"); // A rule of Catalyst's.
  }

  /** The private members of Spark's that a class calls or overrides. */
  private static Stream<String> privateUses(JavaClass user) {
    Stream<String> accesses =
        user.getAccessesFromSelf().stream()
            .filter(PrivateApiTest::isPrivate)
            .map(access -> " uses " + shortName(access.getTargetOwner()) + "." + access.getName());
    Stream<String> overrides =
        user.getMethods().stream()
            .filter(
                method ->
                    sparkTypes(user)
                        .anyMatch(
                            parent ->
                                parent.getMethods().stream()
                                        .anyMatch(
                                            each ->
                                                each.getName().equals(method.getName())
                                                    && each.getRawParameterTypes()
                                                        .equals(method.getRawParameterTypes()))
                                    && visibility(
                                            parent, method.getName(), method.getRawParameterTypes())
                                        == ScalaVisibility.PRIVATE))
            .map(method -> " overrides " + method.getName());
    return Stream.concat(accesses, overrides).map(use -> user.getSimpleName() + use).distinct();
  }

  /** The simple name of a Scala object's class is empty. */
  private static String shortName(JavaClass type) {
    return type.getName().substring(type.getName().lastIndexOf('.') + 1);
  }

  private static boolean isPrivate(JavaAccess<?> access) {
    JavaClass owner = access.getTargetOwner();
    List<JavaClass> parameters =
        access.getTarget() instanceof CodeUnitAccessTarget call
            ? call.getRawParameterTypes()
            : List.of();
    Stream<Class<?>> scopes;
    if (!owner.getName().startsWith(SPARK)) {
      // One of our classes may have inherited the member.
      boolean inherited =
          access
              .getTarget()
              .resolveMember()
              .filter(member -> member.getOwner().getName().startsWith(SPARK))
              .isPresent();
      scopes = inherited ? sparkTypes(owner).map(JavaClass::reflect) : Stream.empty();
    } else if (PUBLIC_CLASSES.matcher(owner.getName().substring(SPARK.length())).matches()) {
      Class<?> scope = declaringScope(access);
      // For rdd::collectAsync, javac names the private superclass that declares the public method.
      boolean viaSubclass =
          access instanceof JavaMethodReference
              && owner.getModifiers().contains(JavaModifier.ABSTRACT);
      if (!viaSubclass && ScalaVisibility.isPrivate(scope)) {
        return true;
      }
      scopes = Stream.of(scope);
    } else {
      return true;
    }
    JavaClass user = access.getOriginOwner();
    boolean onItself = owner.equals(user) || user.getAllRawSuperclasses().contains(owner);
    return scopes
        .map(scope -> ScalaVisibility.of(scope, access.getName(), reflect(parameters)))
        .anyMatch(
            found ->
                found == ScalaVisibility.PRIVATE
                    || (found == ScalaVisibility.PROTECTED && !onItself));
  }

  /** A static method of a Scala class only forwards to the companion object, which declares it. */
  private static Class<?> declaringScope(JavaAccess<?> access) {
    Class<?> owner = access.getTargetOwner().reflect();
    boolean isStatic =
        access
            .getTarget()
            .resolveMember()
            .filter(member -> member.getModifiers().contains(JavaModifier.STATIC))
            .isPresent();
    try {
      return isStatic ? Class.forName(owner.getName() + "$", false, owner.getClassLoader()) : owner;
    } catch (ClassNotFoundException writtenInJava) {
      return owner;
    }
  }

  /** The classes and traits of Spark's that a class inherits from. */
  private static Stream<JavaClass> sparkTypes(JavaClass type) {
    return type.getAllClassesSelfIsAssignableTo().stream()
        .filter(each -> each.getName().startsWith(SPARK));
  }

  private static ScalaVisibility visibility(
      JavaClass owner, String name, List<JavaClass> parameters) {
    return ScalaVisibility.of(owner.reflect(), name, reflect(parameters));
  }

  private static List<Class<?>> reflect(List<JavaClass> types) {
    return types.stream().<Class<?>>map(JavaClass::reflect).toList();
  }

  @Test
  void sparksPrivateApiStaysInItsPackages() {
    assertThat(
            CLASSES.stream()
                .filter(each -> !mayUsePrivateApi(each))
                .flatMap(PrivateApiTest::privateUses))
        .isEmpty();
  }

  /** Uses each kind of private member, and some public and inherited ones. It is never run. */
  static final class Trespasser extends KMeans {
    private static final long serialVersionUID = 1;

    @Override
    public void onParamChange(Param<?> param) {}

    List<Object> use(KMeansModel model, StructField field, SparkContext context, Dataset<?> data) {
      return List.of(
          new LinearSVCModel("uid", Vectors.zeros(1), 0), // A constructor.
          model.setSummary(Option.empty()), // Inherited from a trait.
          MetadataUtils.getNumClasses(field), // In a private object.
          Vectors$.MODULE$.fromBreeze(null), // In a public object.
          model.copyValues(model, ParamMap.empty()), // Protected, on another object.
          paramMap(), // Inherited by this class.
          context.env(),
          data.queryExecution().toRdd(), // Public to Scala, but not on the list.
          setDefault(k(), 3),
          model.clusterCenters(),
          context.master());
    }
  }

  @Test
  void eachKindOfPrivateMemberIsReported() {
    assertThat(privateUses(new ClassFileImporter().importClass(Trespasser.class)))
        .containsExactlyInAnyOrder(
            "Trespasser overrides onParamChange",
            "Trespasser uses LinearSVCModel.<init>",
            "Trespasser uses KMeansModel.setSummary",
            "Trespasser uses MetadataUtils.getNumClasses",
            "Trespasser uses Vectors$.fromBreeze",
            "Trespasser uses KMeansModel.copyValues",
            "Trespasser uses PrivateApiTest$Trespasser.paramMap",
            "Trespasser uses SparkContext.env",
            "Trespasser uses QueryExecution.toRdd");
  }

  @Test
  void theProbeSeesAllOfThatPackage() {
    assertThat(
            CLASSES.stream()
                .filter(each -> each.getPackageName().startsWith(ROOT + ".internal.spark"))
                .filter(
                    each ->
                        each.getCodeUnitCallsFromSelf().stream()
                            .anyMatch(
                                call ->
                                    call.getTargetOwner()
                                        .getName()
                                        .startsWith("org.apache.spark.")))
                .map(
                    each ->
                        each.getName()
                            .substring((ROOT + ".internal.spark.").length())
                            .replace('.', '/')))
        .containsExactlyInAnyOrderElementsOf(
            Stream.concat(SparkProbe.CLASSES.stream(), Stream.of("SparkProbe")).toList());
    noClasses().should().dependOnClassesThat().belongToAnyOf(StackWalker.class).check(CLASSES);
    noClasses()
        .that()
        .doNotHaveSimpleName("Reflective")
        .and()
        .doNotHaveSimpleName("SharedFile") // For the JDK's cleaner.
        .and()
        .resideOutsideOfPackages("..internal.objects..", "..internal.transport..") // Without Spark.
        .should()
        .callMethod(Method.class, "invoke", Object.class, Object[].class)
        .check(CLASSES);
  }
}
