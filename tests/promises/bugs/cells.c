void probe(_Bool *restrict changed, const double *restrict bias, const int *restrict words) {
  for (int lane = 0; lane < 2; lane++) {
    long cell = words[lane];
    double sum = __builtin_bit_cast(double, cell) + bias[lane];
    changed[lane] = __builtin_bit_cast(long, bias[lane] < 0 ? 0.0 : sum) != cell;
  }
}
