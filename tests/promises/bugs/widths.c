typedef unsigned words __attribute__((vector_size(16)));
typedef unsigned char bytes __attribute__((vector_size(4)));
unsigned widths(void) {
  unsigned limit = 40000;
  bytes is_near = __builtin_convertvector((words){limit, limit, limit, limit} > 0xffffff00u, bytes);
  bytes all = (bytes){13, 13, 13, 13} << (is_near & 1);
  return __builtin_reduce_or(__builtin_convertvector(all | 5, words));
}
