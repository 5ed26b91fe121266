// The path of a message through a virtual host's exchanges.

#include "dispatch/dead_letter.h"
#include "protocol/error.h"
#include "protocol/properties.h"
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
  Exchange* first = exchange.empty() ? nullptr : &existing_exchange(exchange);
  if (first != nullptr && first->internal()) {
    throw protocol::Error{protocol::ReplyCode::kAccessRefused, "cannot publish to internal {}",
                          describe("exchange", exchange)};
  }
  return route_from(first, address);
}

std::span<dispatch::Queue* const> VirtualHost::route(std::string_view exchange,
                                                     const dispatch::Message& message) {
  Exchange* first = find_exchange(exchange);
  if (first == nullptr && !exchange.empty()) return {};
  const dispatch::Content content = message.content();
  const auto headers =
      protocol::Properties::decode(content.properties).headers.value_or(protocol::TableView{});
  try {
    return route_from(first,
                      {.key = content.routing_key,
                       .cc = content.ignores_cc ? protocol::ArrayView{} : headers.array("CC"),
                       .bcc = content.bcc,
                       .headers = headers,
                       .properties = content.properties});
  } catch (const protocol::Error&) {
    return {};  // Too long a search, with no client to tell.
  }
}

std::span<dispatch::Queue* const> VirtualHost::route_from(Exchange* first, const Address& address) {
  ++routing_;
  search_.start(address);
  reached_queues_.clear();
  reached_exchanges_.clear();
  if (first == nullptr) {
    for_each_key(address, [this](std::string_view key) { route_by_name(key); });
  } else {
    reach(*first);
  }
  while (!reached_exchanges_.empty()) {
    const Exchange& next = *reached_exchanges_.back();
    reached_exchanges_.pop_back();
    route_through(next);
  }
  return reached_queues_;
}

void VirtualHost::route_by_name(std::string_view key) {
  search_.count(1);
  const auto& queues = queues_like(key);
  if (const auto found = queues.find(key); found != queues.end()) reach(*found->second);
}

void VirtualHost::route_through(const Exchange& exchange) {
  const Address& address = search_.address();
  if (exchange.waiting_room) {
    search_.count_reading(address.headers.bytes());
    if (dispatch::requested_delay(address.headers)) {
      reached_queues_.push_back(exchange.waiting_room.get());
      return;
    }
  }
  search_.matches.clear();
  if (exchange.type().uses_each_key) {
    search_.count_reading(address.cc.bytes());
    search_.count_reading(address.bcc.bytes());
    for_each_key(address, [&](std::string_view key) { exchange.match(key, search_); });
  } else {
    exchange.match(address.key, search_);
  }
  for (const Binding* binding : search_.matches) reach(*binding->destination);
  if (!search_.matches.empty() || !exchange.alternate()) return;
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
