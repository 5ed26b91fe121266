#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/table.h"
#include "routing/search.h"

namespace ackmq::routing {

/// All that differs between types of exchange.
struct ExchangeType {
  using Paths = std::vector<std::vector<std::string>>;

  /// What a match may look at, beside the message.
  struct Context {
    const BindingTrie* root;
    protocol::TableView arguments;  ///< The exchange's.
    std::string_view key;
  };

  std::string_view name;
  /// Where to file a binding. Throws PRECONDITION_FAILED if the type cannot take it.
  Paths (*paths)(std::string_view key, protocol::TableView arguments);
  /// Adds to the search's matches.
  void (*match)(const Context& context, Search& search);
  /// Whether the CC and BCC keys need a match of their own.
  bool uses_each_key = false;
  /// Throws PRECONDITION_FAILED if the type cannot take an exchange's arguments. May be null.
  void (*check)(protocol::TableView arguments) = nullptr;
};

/// An exchange of this type holds messages back, and routes as its x-delayed-type does.
inline constexpr std::string_view kDelayedMessage = "x-delayed-message";
inline constexpr std::string_view kDelayedType = "x-delayed-type";

/// How an exchange so declared routes. Throws PRECONDITION_FAILED for an unknown type.
[[nodiscard]] const ExchangeType& exchange_type(std::string_view name,
                                                protocol::TableView arguments);

extern const ExchangeType kTopicExchange;
extern const ExchangeType kHeadersExchange;
extern const ExchangeType kConsistentHashExchange;

}  // namespace ackmq::routing
