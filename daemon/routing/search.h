#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/table.h"
#include "routing/binding_trie.h"

namespace ackmq::routing {

/// What routing looks at in a message.
struct Address {
  std::string_view key;
  protocol::ArrayView cc;
  protocol::ArrayView bcc;
  protocol::TableView headers;
  Bytes properties;
};

/// One message's search for bindings, through however many exchanges.
class Search {
 public:
  /// Some tens of milliseconds, and room for every binding that memory allows to match once.
  static constexpr std::size_t kMostSteps = 4'000'000;

  void start(const Address& address);

  [[nodiscard]] const Address& address() const { return *address_; }
  [[nodiscard]] std::size_t steps() const { return steps_; }
  /// Throws PRECONDITION_FAILED past the limit, so that no message can hold up the broker.
  void count(std::size_t steps) {
    steps_ += steps;
    if (steps_ > kMostSteps) throw_too_long();
  }
  /// For a pass over a part of the message.
  void count_reading(Bytes bytes) { count(bytes.size() / 8); }

  void found(const BindingTrie& node) {
    count(node.bindings.size());
    matches.insert(matches.end(), node.bindings.begin(), node.bindings.end());
  }

  std::vector<const Binding*> matches;
  /// What the headers satisfy, once a headers exchange has worked that out.
  std::optional<std::vector<std::string>> conditions;

 private:
  [[noreturn]] static void throw_too_long();

  const Address* address_ = nullptr;
  std::size_t steps_ = 0;
};

}  // namespace ackmq::routing
