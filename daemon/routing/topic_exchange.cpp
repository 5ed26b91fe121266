#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <ranges>

#include "routing/exchange_types.h"

namespace ackmq::routing {
namespace {

constexpr std::string_view kOneWord = "*";
constexpr std::string_view kAnyWords = "#";

/// An empty key has no words, and "a." has two.
auto words_of(std::string_view key) {
  return std::views::split(key, '.') |
         std::views::transform([](auto word) { return std::string_view{word}; });
}

ExchangeType::Paths paths(std::string_view pattern, protocol::TableView /*arguments*/) {
  return {words_of(pattern) | std::ranges::to<std::vector<std::string>>()};
}

struct Position {
  const BindingTrie* node;
  bool absorbs;  ///< A "#" node, which stays in play for every later word.
  auto operator<=>(const Position&) const = default;
};
using Positions = boost::container::small_vector<Position, 16>;

void enter(const BindingTrie* node, Positions& positions) {
  for (bool absorbs = false; node != nullptr; node = node->child(kAnyWords), absorbs = true) {
    positions.emplace_back(node, absorbs);
  }
}

/// Follows every pattern at once, a word at a time. No node is in play twice, so no pattern can
/// make it backtrack.
void match(const ExchangeType::Context& context, Search& search) {
  Positions positions;
  Positions next;
  enter(context.root, positions);
  for (const std::string_view word : words_of(context.key)) {
    search.count(4 * (positions.size() + 1));
    next.clear();
    for (const Position& position : positions) {
      if (position.absorbs) next.push_back(position);
      enter(position.node->child(kOneWord), next);
      if (word != kAnyWords) enter(position.node->child(word), next);
    }
    std::ranges::sort(next);
    positions.assign(next.begin(), std::ranges::unique(next).begin());
  }
  for (const Position& position : positions) search.found(*position.node);
}

}  // namespace

constinit const ExchangeType kTopicExchange{
    .name = "topic", .paths = paths, .match = match, .uses_each_key = true};

}  // namespace ackmq::routing
