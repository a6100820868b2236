package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.NativeLibrary;
import io.sparkcollectives.internal.util.Unchecked;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/** A test double in C for CANN or CUDA, under their libraries' names. It is built on first use. */
public final class DeviceDouble {
  public static final String A2 = "Ascend910B4";
  public static final String A3 = "Ascend910_9391";
  public static final String FIRST_GENERATION = "Ascend910A";
  public static final String[] ADDRESSES =
      IntStream.range(0, 8).mapToObj(String::valueOf).toArray(String[]::new);
  private static final String CANN_SOURCES = "acl.c hccl.c aclnn.c";
  private static final Map<String, DeviceDouble> BUILT = new HashMap<>();

  private final Path folder;
  private final String resource;
  private final NativeLibrary library;

  private DeviceDouble(String variant, String resource, String sources, String names)
      throws IOException, InterruptedException {
    Path module = Path.of(System.getProperty("root", ".."), "spark-mc2").toAbsolutePath();
    this.folder = Files.createTempDirectory(module.resolve("target"), variant);
    this.resource = resource;
    Path file = folder.resolve("double.so");
    Files.createSymbolicLink(folder.resolve("lib64"), folder);
    compile(module, file, "double.c " + sources + " -lm");
    Path front = folder.resolve("trace.so");
    if (resource.equals("npu")) {
      compile(module, front, "trace.c -Wl,--no-as-needed", file.toString());
    }
    for (String name : List.of(names.split(" "))) {
      if (resource.equals("npu")) {
        Files.copy(front, folder.resolve("lib" + name));
      } else {
        Files.createSymbolicLink(folder.resolve("lib" + name), file);
      }
    }
    this.library = NativeLibrary.getInstance(file.toString());
  }

  private static void compile(Path module, Path file, String sources, String... libraries)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of("cc", "-o", file.toString()));
    String flags =
        "-O1 -Wall -Wextra -Werror -D_GNU_SOURCE -shared -fPIC -fvisibility=hidden -Wl,-Bsymbolic -pthread ";
    command.addAll(List.of((flags + sources).split(" ")));
    command.addAll(List.of(libraries));
    Process compiler =
        new ProcessBuilder(command)
            .directory(module.resolve("src/test/c").toFile())
            .redirectErrorStream(true)
            .start();
    String output = new String(compiler.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(compiler.waitFor()).as(output).isZero();
  }

  private static synchronized DeviceDouble fresh(
      String variant, String resource, String sources, String names) {
    return BUILT
        .computeIfAbsent(
            variant,
            unused -> Unchecked.call(() -> new DeviceDouble(variant, resource, sources, names)))
        .withMemory(1 << 30);
  }

  public static DeviceDouble cann(String chip) {
    return fresh(
            "cann",
            "npu",
            CANN_SOURCES,
            "acl_rt.so nnopbase.so opapi_nn.so opapi_transformer.so opapi.so hccl.so hcomm.so")
        .installed(chip);
  }

  /** An older release of CANN, with other libraries' names and without the fused operators. */
  public static DeviceDouble otherCann(String chip) {
    return fresh(
            "other-cann",
            "npu",
            "-DOLD_RELEASE " + CANN_SOURCES,
            "ascendcl.so nnopbase.so opapi.so hccl.so")
        .installed(chip);
  }

  /** Resets the double to one server of these chips, and sets the variables that CANN needs. */
  private DeviceDouble installed(String chip) {
    for (String variable : List.of("ASCEND_HOME_PATH", "ASCEND_OPP_PATH")) {
      NativeLibrary.getProcess()
          .getFunction("setenv")
          .invokeInt(new Object[] {variable, folder(), 1});
    }
    return control("chip", chip).withServers(1).dealing("");
  }

  /** Unsets an environment variable, until the next test asks for a double. */
  DeviceDouble without(String variable) {
    NativeLibrary.getProcess().getFunction("unsetenv").invokeInt(new Object[] {variable});
    return this;
  }

  /** Device d lies in server d % count. */
  DeviceDouble withServers(int count) {
    return control("servers", count);
  }

  /** Threads get the physical devices with these digits in turn, whatever their addresses. */
  DeviceDouble dealing(String devices) {
    return control("deal", devices);
  }

  /** Sets the GPU's compute capability, as 75 for 7.5. */
  DeviceDouble withCapability(int capability) {
    return control("capability", capability);
  }

  /** Sets the newest release of CUDA that the driver can run. */
  DeviceDouble withDriver(int release) {
    return control("driver", release);
  }

  public static DeviceDouble cuda() {
    return cuda(13);
  }

  static DeviceDouble cuda(int release) {
    return fresh(
            "cuda" + release,
            "gpu",
            "-DRELEASE=" + release + " cuda.c",
            "cudart.so." + release + " cublas.so." + release)
        .withDriver(release)
        .withCapability(90);
  }

  public String folder() {
    return folder.toString();
  }

  /** A group in which each rank has a device of its own. */
  LocalGroup group(int ranks) {
    return LocalGroup.of(ranks)
        .resource(resource, ADDRESSES)
        .option("internal.libraryFolder", folder());
  }

  private DeviceDouble control(String name, Object... arguments) {
    library.getFunction("double_" + name).invokeVoid(arguments);
    return this;
  }

  /** Sets the device's memory, and forgets all calls and planted faults. */
  DeviceDouble withMemory(long bytes) {
    return control("reset", bytes);
  }

  /** Makes that call of the function, counted from 1, return the code. */
  void fail(String function, long call, int code) {
    control("fail", function, call, code);
  }

  /** No stream moves until the function has had so many calls. */
  void stall(String function, long calls) {
    control("stall", function, calls);
  }

  public long calls(String function) {
    return library.getFunction("double_calls").invokeLong(new Object[] {function});
  }

  long liveObjects() {
    return library.getFunction("double_live").invokeLong(new Object[0]);
  }

  /** Asserts that all was freed, and that no call was made that a real library might punish. */
  public void assertClean() {
    // After a failure, ranks free their devices in their own time.
    for (int waits = 0; waits < 1000 && liveObjects() > 0; waits++) {
      LockSupport.parkNanos(20_000_000);
    }
    assertThat(library.getFunction("double_violation").invokeString(new Object[0], false))
        .isEmpty();
    assertThat(liveObjects()).as("objects that were not freed").isZero();
  }
}
