#pragma once

#include <cstdint>
#include <string>

#include "dispatch/queue.h"
#include "protocol/table.h"
#include "routing/catalog.h"
#include "support/intrusive.h"

namespace ackmq::routing {

struct Destination;
class Exchange;

struct Binding {
  ObjectId id{};
  Exchange* source = nullptr;
  Destination* destination = nullptr;
  std::string key;
  protocol::Table arguments;
  Catalog::Charge charge;
  ListHook inbound_hook;
};

/// What queues and exchanges are declared with alike. It borrows.
struct Declaration {
  std::string_view name;
  bool durable = false;
  bool auto_delete = false;
  protocol::TableView arguments;
};

/// A queue or an exchange, as the end of bindings.
struct Destination : Pinned {
  Destination(ObjectId object_id, const Declaration& declaration)
      : id{object_id},
        name{declaration.name},
        durable{declaration.durable},
        auto_delete{declaration.auto_delete},
        arguments{declaration.arguments} {}

  ObjectId id;
  std::string name;
  bool durable;
  bool auto_delete;
  protocol::Table arguments;
  Catalog::Charge charge;
  List<Binding, &Binding::inbound_hook> inbound;
  Ref<dispatch::Queue> queue;      ///< Null for an exchange.
  std::uint64_t last_routing = 0;  ///< So that one message reaches it once.
};

}  // namespace ackmq::routing
