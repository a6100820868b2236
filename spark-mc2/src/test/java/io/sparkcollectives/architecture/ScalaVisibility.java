package io.sparkcollectives.architecture;

import java.util.List;
import java.util.stream.Stream;
import scala.collection.JavaConverters;
import scala.reflect.api.JavaUniverse;
import scala.reflect.api.Mirrors.RuntimeMirror;
import scala.reflect.api.Names;
import scala.reflect.api.Symbols;
import scala.reflect.api.Symbols.SymbolApi;
import scala.reflect.api.Types.TypeApi;

/**
 * Reads the visibility that Scala declares. In bytecode, {@code private[spark]} and {@code
 * protected} members are public, and only the class's ScalaSignature tells them apart.
 */
enum ScalaVisibility {
  PUBLIC,
  PROTECTED,
  PRIVATE;

  private static final JavaUniverse UNIVERSE = scala.reflect.runtime.package$.MODULE$.universe();
  private static final RuntimeMirror MIRROR =
      (RuntimeMirror) UNIVERSE.runtimeMirror(ScalaVisibility.class.getClassLoader());

  /** Whether the class or object, or one that encloses it, is private. */
  static boolean isPrivate(Class<?> type) {
    for (SymbolApi each = MIRROR.classSymbol(type); !each.isPackageClass(); each = each.owner()) {
      SymbolApi declared = each.isModuleClass() ? each.asClass().module() : each;
      if (!declared.isJava() && of(declared) == PRIVATE) {
        return true;
      }
    }
    return false;
  }

  /**
   * The visibility of a constructor ("&lt;init&gt;"), method or field, which may be inherited. If
   * no overload has these erased parameters, the most restricted one counts.
   */
  static ScalaVisibility of(Class<?> owner, String name, List<Class<?>> parameters) {
    TypeApi type = MIRROR.classSymbol(owner).toType();
    SymbolApi member = type.member((Names.NameApi) ((Names) UNIVERSE).TermName().apply(name));
    if (member.equals(((Symbols) UNIVERSE).NoSymbol())) {
      return PUBLIC; // The compiler made it, as it does MODULE$.
    }
    List<SymbolApi> overloads = JavaConverters.seqAsJavaList(member.alternatives());
    // Resolving parameter types can fail, as for Hadoop's classes, so it is done only if it
    // matters.
    if (overloads.stream().map(ScalaVisibility::of).distinct().count() == 1) {
      return of(overloads.get(0));
    }
    List<SymbolApi> matching =
        overloads.stream()
            .filter(each -> each.isMethod() && parameters(each).equals(parameters))
            .toList();
    return (matching.isEmpty() ? overloads : matching)
        .stream().map(ScalaVisibility::of).max(ScalaVisibility::compareTo).orElseThrow();
  }

  private static ScalaVisibility of(SymbolApi symbol) {
    return symbol.isPublic() ? PUBLIC : symbol.isProtected() ? PROTECTED : PRIVATE;
  }

  private static List<Object> parameters(SymbolApi method) {
    return stream(method.info().paramLists())
        .flatMap(ScalaVisibility::stream)
        .map(parameter -> MIRROR.runtimeClass(parameter.info().erasure()))
        .toList();
  }

  private static <T> Stream<T> stream(scala.collection.immutable.List<T> list) {
    return JavaConverters.seqAsJavaList(list).stream();
  }
}
