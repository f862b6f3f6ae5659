//! Internal to llwhittle: runs compilers and tests, and tells failures apart.
