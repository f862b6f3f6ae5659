static int at_least(int value, int floor) { return value > floor ? value : floor; }
static int as_port(int value) {
  int clamped = at_least(value, 0);
  return value == (unsigned short)clamped ? clamped : 0;
}
int is_odd(int value) { return as_port(value) & 1; }
