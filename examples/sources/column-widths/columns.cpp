// Sums the printed widths of a table's columns, whose types come from a tuple.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

template <class Value> std::size_t printed_width(const Value &value) {
  std::ostringstream text;
  text << value;
  return text.str().size();
}

template <class Row> class Table {
public:
  void add(std::string key, Row row) { rows_.emplace(std::move(key), std::move(row)); }

  std::size_t widest_key() const {
    std::vector<std::size_t> widths;
    for (const auto &entry : rows_)
      widths.push_back(entry.first.size());
    return widths.empty() ? 0 : *std::max_element(widths.begin(), widths.end());
  }

  static auto width_of_zeros() {
    return []<std::size_t... Column>(std::index_sequence<Column...>) {
      return ([](std::tuple_element_t<Column, Row> cell) { return printed_width(cell); }(0) + ...);
    }(std::make_index_sequence<std::tuple_size_v<Row>>{});
  }

private:
  std::map<std::string, Row> rows_;
};

int main() {
  Table<std::tuple<int, double, long>> stock;
  stock.add("bolts", {40, 0.25, 7001});
  stock.add("washers", {900, 0.02, 7002});
  std::cout << stock.widest_key() + stock.width_of_zeros() << '\n';
}
