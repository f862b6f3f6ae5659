// The parts of libstdc++ that small programs call.
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
using namespace std;

static void strings() {
  string s = "ab";
  s += "cdefghijklmnopqrstuvwxyz";
  s.push_back('!');
  s = s + to_string(12) + s.substr(1, 2);
  string t(s), u(3, 'x'), v(20, 'y');
  t = u;
  t.append("q").resize(6, 'z');
  u.reserve(17);
  t.insert(0, "hi").erase(1, 1).insert(1, t.c_str() + 2, 3).append(2, '.');
  cout << s << ' ' << t << v << u.capacity() << ' ' << s.capacity() << endl;
  cout << s.find('d') << s.find("ef") << s.find("no") << (s == t) << (s < t) << (u == "xxx") << endl;
}

static void numbers() {
  cout << -1 << 2u << -3L << 4.5 << 1.5f << true << (short)-3 << 7ULL << 1e20 << '\n';
  cout << hex << -255 << uppercase << 255 << nouppercase << oct << 8 << dec << setw(5) << 3 << 4;
  cout << left << setfill('*') << setw(7) << boolalpha << false << showpos << 1 << 1u;
  cout << fixed << setprecision(2) << 1.0 / 3 << scientific << 125.0 << noshowpos << "\n" << flush;
  cerr << "not kept";
}

static void containers() {
  map<int, int> tree;
  unordered_map<int, int> table;
  for (int i = 0; i < 300; i++) {
    tree[i * 37 % 101] = table[i * 41 % 67] = i;
    tree.erase(i * i % 101);
  }
  for (auto it = tree.rbegin(); it != tree.rend(); ++it) cout << it->first << ' ';
  while (!tree.empty()) cout << tree.begin()->second << ' ', tree.erase(tree.begin());
  for (auto &entry : table) cout << entry.first << ' ';
  list<int> queue{1, 2, 3};
  queue.pop_front();
  for (int n : queue) cout << n;
}

int main() {
  strings();
  numbers();
  containers();
}
