package io.sparkcollectives.blas.ascend;

/** A model of Ascend chip, by the name that aclrtGetSocName gives. */
record AscendChip(String name) {
  /** Whether it is the first 910 or a 310P. "Ascend910B" without a digit is a first 910. */
  boolean isFirstGeneration() {
    return name.matches("Ascend(910[A-Za-z]*|310P.*)");
  }

  boolean isA2() {
    return name.matches("Ascend910B\\d.*");
  }

  boolean isA3() {
    return name.startsWith("Ascend910_93");
  }

  @Override
  public String toString() {
    return name;
  }
}
