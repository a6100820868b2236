package io.sparkcollectives.blas.ascend;

/** A chip, by the name that aclrtGetSocName gives. */
record Chip(String name) {
  /** Ascend910B, with no digit after it, is one of these. */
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
