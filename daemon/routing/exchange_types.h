#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/table.h"
#include "routing/binding_trie.h"

namespace ackmq::routing {

/// The nodes whose bindings match.
using Matches = std::vector<const BindingTrie*>;

/// All that differs between types of exchange.
struct ExchangeType {
  using Paths = std::vector<std::vector<std::string>>;

  std::string_view name;
  /// Where to file a binding. Throws PRECONDITION_FAILED if the type cannot take it.
  Paths (*paths)(std::string_view key, protocol::TableView arguments);
  /// Appends to `matches`.
  void (*match)(const BindingTrie& root, std::string_view key, protocol::TableView headers,
                Matches& matches);
  /// Whether the CC and BCC keys need a match of their own.
  bool uses_key;
};

/// Throws PRECONDITION_FAILED for an unknown one.
[[nodiscard]] const ExchangeType& exchange_type(std::string_view name);

extern const ExchangeType kTopicExchange;
extern const ExchangeType kHeadersExchange;

}  // namespace ackmq::routing
