#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "routing/binding.h"
#include "routing/binding_trie.h"
#include "routing/exchange_types.h"

namespace ackmq::routing {

inline constexpr std::string_view kAlternateExchange = "alternate-exchange";

struct ExchangeDeclaration : Declaration {
  std::string_view type;
  bool internal = false;
};

/// Owns the bindings that lead from it.
class Exchange : public Destination {
 public:
  Exchange(ObjectId object_id, const ExchangeDeclaration& declaration);

  [[nodiscard]] const ExchangeType& type() const { return *type_; }
  /// As declared.
  [[nodiscard]] std::string_view type_name() const {
    return waiting_room ? kDelayedMessage : type_->name;
  }
  [[nodiscard]] bool internal() const { return internal_; }
  [[nodiscard]] const std::optional<std::string_view>& alternate() const { return alternate_; }

  /// Null if there is none. The order of the arguments does not matter.
  [[nodiscard]] Binding* find_binding(const Destination& destination, std::string_view key,
                                      protocol::TableView binding_arguments);
  [[nodiscard]] Binding* any_binding() {
    return bindings_.empty() ? nullptr : &bindings_.begin()->second;
  }
  /// It must be new. Throws PRECONDITION_FAILED if the type cannot take it.
  Binding& bind(Catalog& catalog, ObjectId binding_id, Destination& destination,
                std::string_view key, protocol::TableView binding_arguments);
  void unbind(const Binding& binding);

  void match(std::string_view key, Search& search) const {
    search.count(1);
    type_->match({.root = &trie_, .arguments = arguments.view(), .key = key}, search);
  }

  /// Set for a delayed-message exchange: a queue with no name that clients could use.
  Ref<dispatch::Queue> waiting_room;

 private:
  using Identity = std::tuple<const Destination*, std::string, std::string>;

  static Identity identity(const Destination& destination, std::string_view key,
                           protocol::TableView binding_arguments);

  const ExchangeType* type_;
  bool internal_;
  std::optional<std::string_view> alternate_;
  std::map<Identity, Binding> bindings_;
  BindingTrie trie_;
};

}  // namespace ackmq::routing
