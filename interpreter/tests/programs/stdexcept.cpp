// The library's own exceptions, thrown by the program and by the library.
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Parse : std::runtime_error {
  int line;
  Parse(const std::string &why, int line) : runtime_error(why), line(line) {}
};

__attribute__((noinline)) static int fail(int how) {
  if (how == 0) throw std::runtime_error("it ran out");
  if (how == 1) throw std::invalid_argument(std::string("a reason that is too long to be short"));
  if (how == 2) throw Parse("no comma", 7);
  if (how == 3) throw std::overflow_error("too much");
  if (how == 4) return std::vector<int>(2).at(how);
  return std::map<int, int>().at(how);
}

int main() {
  for (int how = 0; how < 6; how++) {
    try {
      fail(how);
    } catch (const Parse &error) {
      std::printf("%s at %d\n", error.what(), error.line);
    } catch (std::overflow_error copy) {
      std::printf("a copy of %s\n", copy.what());
    } catch (const std::logic_error &error) {
      std::printf("logic: %s\n", how == 4 ? "" : error.what());
    } catch (const std::exception &error) {
      std::printf("other: %s\n", error.what());
    }
  }
}
