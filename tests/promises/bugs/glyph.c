int glyph(int code, int broken, int plain) {
  int placeholder = code < 0 ? broken : plain;
  return (unsigned)code > 0xffff ? code : placeholder;
}
