/* Each of CANN's libraries is a copy of this one, which links to the double. Like CANN, it takes over SIGSEGV. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sigaction before;

static void pass_on(int number) {
  static const char note[] = "CANN caught a SIGSEGV\n";
  if (write(STDERR_FILENO, note, sizeof note - 1) < 0) abort();
  sigaction(number, &before, NULL);
  raise(number);
}

/* Raising the signal again loses the faulting address. A JVM then crashes, unless it is root's and has a low id. */
__attribute__((constructor)) static void take_over(void) {
  const char *signals = getenv("ASCEND_COREDUMP_SIGNAL");
  struct sigaction current;
  sigaction(SIGSEGV, NULL, &current);
  if ((!signals || strcmp(signals, "none")) && (current.sa_flags & SA_SIGINFO)) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_on}, &before);
  }
}
