#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "support/string_map.h"

namespace ackmq::routing {

struct Binding;

/// Bindings, filed under paths of steps. Every exchange type finds its matches by walking one, so
/// bindings that do not match cost nothing.
struct BindingTrie {
  using Path = std::span<const std::string>;

  void add(Path path, const Binding& binding);
  /// Also removes the nodes that this leaves empty.
  void remove(Path path, const Binding& binding);

  [[nodiscard]] const BindingTrie* child(std::string_view step) const {
    if (children.empty()) return nullptr;
    const auto found = children.find(step);
    return found == children.end() ? nullptr : found->second.get();
  }

  StringMap<std::unique_ptr<BindingTrie>> children;
  boost::unordered_flat_set<const Binding*> bindings;
};

}  // namespace ackmq::routing
