#!/bin/sh
# Exits 0 when LLVM 19 needs more than two seconds to optimise the file in $1.
# bisect-pass sets $BISECT_FLAGS.
timeout 2 opt-19 $BISECT_FLAGS -passes='default<O2>' -disable-output "$1" >/dev/null 2>&1
[ $? = 124 ]
