int printf(const char *, ...);
volatile unsigned input = 0x0a3d11;
__attribute__((noinline)) int narrow(unsigned word) {
  unsigned both = word >> 8 | word << 8;
  // This use keeps instcombine from narrowing the shifts, and is gone before instruction selection.
  __builtin_assume(both != 7);
  return (short)both;
}
int main(void) { printf("%d\n", narrow(input)); }
