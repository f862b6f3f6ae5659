// Reads settings, and passes each through a chain of steps that may fail.
#include <charconv>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

namespace config {

struct Problem {
  std::string key;
  std::string reason;
};

template <class Value> using Checked = std::variant<Problem, Value>;

// Runs `step` on a value, and hands a problem on as it is.
template <class Value, class Step>
auto then(const Checked<Value> &input, Step step) -> decltype(step(std::get<Value>(input))) {
  return std::visit(
      [&step](const auto &held) -> decltype(step(std::get<Value>(input))) {
        if constexpr (std::is_same_v<std::decay_t<decltype(held)>, Problem>)
          return held;
        else
          return step(held);
      },
      input);
}

class Table {
public:
  explicit Table(std::istream &text) {
    for (std::string line; std::getline(text, line);)
      if (auto equals = line.find('='); equals != std::string::npos)
        values_[line.substr(0, equals)] = line.substr(equals + 1);
  }

  Checked<int> number(const std::string &key) const {
    auto found = values_.find(key);
    if (found == values_.end())
      return Problem{key, "is missing"};
    int value = 0;
    const std::string &digits = found->second;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
      return Problem{key, "is no number"};
    return value;
  }

private:
  std::unordered_map<std::string, std::string> values_;
};

} // namespace config

int main() {
  std::istringstream text("port=8080\nworkers=0\n");
  config::Table table(text);
  std::vector<config::Problem> problems;
  for (const char *key : {"port", "workers"}) {
    auto positive = [key](auto value) -> config::Checked<int> {
      if (value <= 0)
        return config::Problem{key, "must be positive"};
      return value;
    };
    auto checked = config::then(table.number(key), positive);
    if (auto *problem = std::get_if<config::Problem>(&checked))
      problems.push_back(*problem);
  }
  for (const auto &[key, reason] : problems)
    std::cout << key << ' ' << reason << '\n';
}
