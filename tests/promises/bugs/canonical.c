double canonical(double value) { return __builtin_canonicalize(value); }
