int printf(const char *, ...);
int main(void) {
  for (float level = 16777200.0f; level < 16777300.0f; level += 35.0f)
    printf("%.1f\n", level);
}
