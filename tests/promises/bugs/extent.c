typedef unsigned __int128 extent;
extent set_block(extent *e, unsigned block) { return *e = (*e & ~(extent)0xffffffff) | block; }
