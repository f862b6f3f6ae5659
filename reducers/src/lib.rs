//! Internal to llwhittle: the reducers and their parallel search.
