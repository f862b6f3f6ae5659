// Plans which crew works on which machine, for every pair that a plant has.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

namespace plant {

using Minutes = std::chrono::minutes;

struct Shift {
  std::string crew;
  std::string machine;
  Minutes length{0};
};

class Plan {
public:
  template <class Crew, class Machine> void assign(const Crew &crew, const Machine &machine) {
    shifts_.push_back({crew.name, machine.name, std::min(crew.available, machine.free)});
    load_[machine.name] += shifts_.back().length;
  }

  std::vector<Shift> longest(std::size_t count) const {
    auto sorted = shifts_;
    std::sort(sorted.begin(), sorted.end(),
              [](const Shift &a, const Shift &b) { return a.length > b.length; });
    sorted.resize(std::min(count, sorted.size()));
    return sorted;
  }

  void report(const std::function<void(const std::string &, Minutes)> &line) const {
    for (const auto &[machine, minutes] : load_)
      line(machine, minutes);
  }

private:
  std::vector<Shift> shifts_;
  std::map<std::string, Minutes> load_;
};

struct Welders {
  std::string name = "welders";
  Minutes available{420};
};
struct Painters {
  std::string name = "painters";
  Minutes available{300};
};
struct Press {
  std::string name = "press";
  Minutes free{360};
};

template <class... Crews, class... Machines>
std::unique_ptr<Plan> pair_up(std::tuple<Crews...> crews, std::tuple<Machines...> machines) {
  auto plan = std::make_unique<Plan>();
  std::apply(
      [&plan, machines](auto... crew) {
        (std::apply([&plan, crew](auto... machine) { (plan->assign(crew, machine), ...); },
                    machines),
         ...);
      },
      crews);
  return plan;
}

} // namespace plant

int main() {
  using namespace plant;
  auto plan = pair_up(std::tuple<Welders, Painters>{}, std::tuple<Press>{});
  plan->report([](const std::string &machine, Minutes minutes) {
    std::cout << machine << ": " << minutes.count() << " minutes\n";
  });
  for (const Shift &shift : plan->longest(3))
    std::cout << shift.crew << " at the " << shift.machine << '\n';
}
