; keep: x86_64
source_filename = "a.c"
target datalayout = "e"
target triple = "x86_64-unknown-linux-gnu"
module asm "nop"
