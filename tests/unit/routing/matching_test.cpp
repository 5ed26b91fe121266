#include <map>
#include <span>

#include "fixture.h"
#include "seeded.h"

namespace ackmq::testing {
namespace {

/// Binds a queue for each rule, unbinds some, and compares routing with asking each rule in turn.
template <typename Rule, typename Probe>
void compare_with_reference(std::string_view exchange, const rc::Gen<Rule>& any_rule,
                            const rc::Gen<Probe>& any_probe) {
  Host host;
  std::map<std::string, Rule> bound;
  for (const Rule& rule : *rc::gen::scale(0.3, rc::gen::container<std::vector<Rule>>(any_rule))) {
    const std::string queue = std::to_string(bound.size());
    host.queue(queue);
    host.bind(exchange, queue, rule.key(), rule.arguments());
    bound.emplace(queue, rule);
  }
  std::erase_if(bound, [&](const auto& entry) {
    const bool unbind = *any_below(4) == 3;
    if (unbind) host.unbind(exchange, entry.first, entry.second.key(), entry.second.arguments());
    return unbind;
  });
  for (const Probe& probe : *rc::gen::container<std::vector<Probe>>(10, any_probe)) {
    Names expected;
    for (const auto& [queue, rule] : bound) {
      if (rule.matches(probe)) expected.push_back(queue);
    }
    RC_ASSERT(host.route(exchange, Rule::letter(probe)) == expected);
  }
}

std::string dotted(const Names& words) {
  std::string key;
  for (const std::string& word : words) key += '.' + word;
  return key.erase(0, 1);
}

// NOLINTNEXTLINE(misc-no-recursion): the definition itself, on a few words
bool topic_matches(std::span<const std::string> pattern, std::span<const std::string> words) {
  if (pattern.empty()) return words.empty();
  if (pattern.front() == "#") {
    return topic_matches(pattern.subspan(1), words) ||
           (!words.empty() && topic_matches(pattern, words.subspan(1)));
  }
  return !words.empty() && (pattern.front() == "*" || pattern.front() == words.front()) &&
         topic_matches(pattern.subspan(1), words.subspan(1));
}

struct TopicRule {
  Names pattern;

  std::string key() const { return dotted(pattern); }
  static Table arguments() { return {}; }
  static Letter letter(const Names& words) { return {.key = dotted(words)}; }
  bool matches(const Names& words) const { return topic_matches(pattern, words); }
  friend std::ostream& operator<<(std::ostream& out, const TopicRule& rule) {
    return out << '"' << rule.key() << '"';
  }
};

TEST_CASE("a topic exchange routes as trying each pattern in turn would") {
  const auto word = rc::gen::element<std::string>("a", "b", "", "*", "#");
  // One empty word would be spelled like none.
  const auto words =
      rc::gen::distinctFrom(rc::gen::resize(5, rc::gen::container<Names>(word)), Names{""});
  check_seeded(500, [&] {
    compare_with_reference("amq.topic", rc::gen::construct<TopicRule>(words), words);
  });
}

/// Each value is one of `value_of`.
using Headers = std::map<std::string, unsigned>;
constexpr unsigned kVoid = 0;

protocol::Value value_of(unsigned choice) {
  return std::to_array<protocol::Value>({protocol::Field{}, 1, 2, "1"}).at(choice);
}

Table table_of(const Headers& headers) {
  Table table;
  for (const auto& [name, choice] : headers) table.add(name, value_of(choice));
  return table;
}

struct HeadersRule {
  std::string mode;  ///< Empty for none.
  Headers wanted;

  static std::string key() { return "ignored"; }
  Table arguments() const {
    Table table = table_of(wanted);
    if (!mode.empty()) table.add("x-match", mode);
    return table;
  }
  static Letter letter(const Headers& headers) { return {.headers = table_of(headers)}; }
  bool matches(const Headers& headers) const {
    int met = 0;
    int unmet = 0;
    for (const auto& [name, choice] : wanted) {
      if (name.starts_with("x-") && !mode.ends_with("with-x")) continue;
      ++(headers.contains(name) && (choice == kVoid || headers.at(name) == choice) ? met : unmet);
    }
    return mode.starts_with("any") ? met != 0 : unmet == 0;
  }
  friend std::ostream& operator<<(std::ostream& out, const HeadersRule& rule) {
    return out << rule.mode << rc::toString(rule.wanted);
  }
};

TEST_CASE("a headers exchange routes as trying each binding in turn would") {
  const auto name = rc::gen::element<std::string>("a", "b", "ab", "c", "x-a");
  const auto headers = rc::gen::resize(3, rc::gen::container<Headers>(name, any_below(4)));
  const auto mode = rc::gen::element<std::string>("", "all", "any", "all-with-x", "any-with-x");
  check_seeded(500, [&] {
    compare_with_reference("amq.headers", rc::gen::construct<HeadersRule>(mode, headers), headers);
  });
}

TEST_CASE("a pattern of many wildcards cannot make a topic exchange backtrack") {
  Host host;
  host.queue("q");
  host.bind("amq.topic", "q", dotted(Names(60, "#.a")) + ".b");
  CHECK(host.route("amq.topic", {.key = dotted(Names(120, "a"))}).empty());
  CHECK(host.route("amq.topic", {.key = dotted(Names(120, "a")) + ".b"}) == Names{"q"});
}

}  // namespace
}  // namespace ackmq::testing
