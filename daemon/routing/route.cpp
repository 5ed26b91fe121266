// The path of a message through a virtual host's exchanges.

#include "protocol/error.h"
#include "routing/virtual_host.h"

namespace ackmq::routing {
namespace {

void for_each_key(const Address& address, auto visit) {
  visit(address.key);
  for (const protocol::ArrayView keys : {address.cc, address.bcc}) {
    for (const protocol::Field& key : keys) {
      if (key.string()) visit(key.payload);
    }
  }
}

}  // namespace

std::span<dispatch::Queue* const> VirtualHost::route(std::string_view exchange,
                                                     const Address& address) {
  ++routing_;
  reached_queues_.clear();
  if (exchange.empty()) {
    for_each_key(address, [this](std::string_view key) { route_by_name(key); });
    return reached_queues_;
  }
  Exchange& first = existing_exchange(exchange);
  if (first.internal()) {
    throw protocol::Error{protocol::ReplyCode::kAccessRefused, "cannot publish to internal {}",
                          describe("exchange", exchange)};
  }
  reach(first);
  while (!reached_exchanges_.empty()) {
    const Exchange& next = *reached_exchanges_.back();
    reached_exchanges_.pop_back();
    route_through(next, address);
  }
  return reached_queues_;
}

void VirtualHost::route_by_name(std::string_view key) {
  const auto& queues = queues_like(key);
  if (const auto found = queues.find(key); found != queues.end()) reach(*found->second);
}

void VirtualHost::route_through(const Exchange& exchange, const Address& address) {
  matches_.clear();
  if (exchange.type().uses_key) {
    for_each_key(address,
                 [&](std::string_view key) { exchange.match(key, address.headers, matches_); });
  } else {
    exchange.match(address.key, address.headers, matches_);
  }
  bool matched = false;
  for (const BindingTrie* node : matches_) {
    for (const Binding* binding : node->bindings) reach(*binding->destination);
    matched = matched || !node->bindings.empty();
  }
  if (matched || !exchange.alternate()) return;
  if (Exchange* alternate = find_exchange(*exchange.alternate())) reach(*alternate);
}

void VirtualHost::reach(Destination& destination) {
  if (std::exchange(destination.last_routing, routing_) == routing_) return;
  if (destination.queue) {
    reached_queues_.push_back(destination.queue.get());
  } else {
    reached_exchanges_.push_back(static_cast<Exchange*>(&destination));
  }
}

}  // namespace ackmq::routing
