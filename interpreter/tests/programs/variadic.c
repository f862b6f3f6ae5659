// Structs and wide values as variadic arguments, in registers and after those run out.
#include <stdarg.h>
#include <stdio.h>

struct span { const char *text; int length; };
struct three { int a, b, c; };
struct mixed { double d; int i; };
struct floats { float a, b, c; };
struct aligned { _Alignas(16) long a; long b; };
struct large { long a, b, c; };

static void show(const char *kinds, ...) {
  va_list list;
  va_start(list, kinds);
  for (; *kinds; kinds++) {
    if (*kinds == 'i') printf("%d ", va_arg(list, int));
    if (*kinds == 'd') printf("%g ", va_arg(list, double));
    if (*kinds == 'x') printf("%Lg ", va_arg(list, long double));
    if (*kinds == 'w') printf("%ld ", (long)(va_arg(list, __int128) >> 60));
    if (*kinds == 't') printf("%d ", va_arg(list, struct three).c);
    if (*kinds == 'm') printf("%d ", va_arg(list, struct mixed).i);
    if (*kinds == 'f') printf("%g ", va_arg(list, struct floats).c);
    if (*kinds == 'a') printf("%ld ", va_arg(list, struct aligned).b);
    if (*kinds == 'l') printf("%ld ", va_arg(list, struct large).c);
    if (*kinds == 's') {
      struct span span = va_arg(list, struct span);
      printf("%.*s ", span.length, span.text);
    }
  }
  va_end(list);
  puts("");
}

int main(void) {
  struct span s = {"hello", 4};
  struct three t = {1, 2, 300};
  struct mixed m = {0.5, 400};
  struct floats f = {1, 2, 3.5};
  struct aligned a = {5, 600};
  struct large l = {7, 8, 900};
  show("s", s);
  show("it", 1, t);
  show("iai", 1, a, 2);
  show("iw", 1, (__int128)3 << 64);
  show("ssssi", s, s, s, s, 5);
  show("iiiiiat", 1, 2, 3, 4, 5, a, t);
  show("mfxlmfdfdf", m, f, 2.5L, l, m, f, 0.25, f, 0.75, f);
  return 0;
}
