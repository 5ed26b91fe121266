#include "routing/exchange.h"

#include <algorithm>
#include <vector>

namespace ackmq::routing {

Exchange::Exchange(ObjectId object_id, const ExchangeDeclaration& declaration)
    : Destination{object_id, declaration},
      type_{&exchange_type(declaration.type, declaration.arguments)},
      internal_{declaration.internal},
      alternate_{arguments.view().string(kAlternateExchange)} {
  if (type_->check != nullptr) type_->check(declaration.arguments);
}

Exchange::Identity Exchange::identity(const Destination& destination, std::string_view key,
                                      protocol::TableView binding_arguments) {
  std::vector<std::pair<std::string_view, std::string>> entries;
  for (const auto& [entry_name, value] : binding_arguments) {
    entries.emplace_back(entry_name, value.canonical());
  }
  std::ranges::sort(entries);
  protocol::Table sorted;
  for (const auto& [entry_name, value] : entries) sorted.add(entry_name, value);
  return {&destination, std::string{key}, std::string{sorted.view().bytes()}};
}

Binding* Exchange::find_binding(const Destination& destination, std::string_view key,
                                protocol::TableView binding_arguments) {
  const auto found = bindings_.find(identity(destination, key, binding_arguments));
  return found == bindings_.end() ? nullptr : &found->second;
}

Binding& Exchange::bind(Catalog& catalog, ObjectId binding_id, Destination& destination,
                        std::string_view key, protocol::TableView binding_arguments) {
  const ExchangeType::Paths paths = type_->paths(key, binding_arguments);
  Binding& binding = bindings_[identity(destination, key, binding_arguments)];
  binding.id = binding_id;
  binding.source = this;
  binding.destination = &destination;
  binding.key = key;
  binding.arguments = protocol::Table{binding_arguments};
  destination.inbound.add(binding);
  std::size_t bytes = 3 * (key.size() + binding_arguments.bytes().size());
  for (const auto& path : paths) {
    trie_.add(path, binding);
    bytes += (path.size() + 1) * BindingTrie::kNodeBytes;
  }
  binding.charge = catalog.charge(bytes);
  return binding;
}

void Exchange::unbind(const Binding& binding) {
  for (const auto& path : type_->paths(binding.key, binding.arguments.view())) {
    trie_.remove(path, binding);
  }
  bindings_.erase(identity(*binding.destination, binding.key, binding.arguments.view()));
}

}  // namespace ackmq::routing
