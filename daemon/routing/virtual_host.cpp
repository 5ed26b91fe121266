#include "routing/virtual_host.h"

#include "dispatch/equivalence.h"
#include "protocol/error.h"
#include "support/random.h"

namespace ackmq::routing {
namespace {

using protocol::Error;
using protocol::ReplyCode;

constexpr std::string_view kReservedPrefix = "amq.";

void check_not_default(std::string_view exchange) {
  if (!exchange.empty()) return;
  throw Error{ReplyCode::kAccessRefused, "operation not permitted on the default exchange"};
}

void check_not_reserved(std::string_view kind, std::string_view name) {
  if (!name.starts_with(kReservedPrefix)) return;
  throw Error{ReplyCode::kAccessRefused, "{} name '{}' contains reserved prefix 'amq.*'", kind,
              name};
}

void check_quorum_flags(const QueueDeclaration& declaration, std::string_view resource) {
  for (const auto& [refused, property] : {std::pair{declaration.auto_delete, "auto-delete"},
                                          {declaration.exclusive, "exclusive-owner"},
                                          {!declaration.durable, "non-durable"}}) {
    if (!refused) continue;
    throw Error{ReplyCode::kPreconditionFailed, "invalid property '{}' for {}", property, resource};
  }
}

/// About what an idle queue or exchange takes.
std::size_t memory_of(const Declaration& declaration) {
  return 3_KiB + declaration.arguments.bytes().size();
}

bool is_durable(const Binding& binding) {
  return binding.source->durable && binding.destination->durable;
}

}  // namespace

VirtualHost::VirtualHost(dispatch::Engine& engine, Catalog& catalog, std::string name)
    : engine_{&engine}, catalog_{&catalog}, name_{std::move(name)} {
  for (const auto& [exchange, type] : {std::pair{"amq.direct", "direct"},
                                       {"amq.fanout", "fanout"},
                                       {"amq.topic", "topic"},
                                       {"amq.headers", "headers"},
                                       {"amq.match", "headers"}}) {
    add_exchange({}, {{.name = exchange, .durable = true}, type});
  }
  add_exchange({}, {{.name = "amq.rabbitmq.trace", .durable = true}, "topic", true});
}

std::string VirtualHost::describe(std::string_view kind, std::string_view name) const {
  return text("{} '{}' in vhost '{}'", kind, name, name_);
}

std::string VirtualHost::describe(const dispatch::Queue& queue) const {
  return describe(queue.options().holds_delayed_publishes ? "exchange" : "queue", queue.name());
}

void VirtualHost::store(const Destination& object, std::string_view kind, protocol::Table details) {
  if (!object.durable) return;
  details.add("kind", kind);
  details.add("vhost", name_);
  details.add("name", object.name);
  details.add("auto_delete", object.auto_delete);
  details.add("arguments", object.arguments);
  catalog_->put(object.id, details);
}

void VirtualHost::restore(ObjectId id, protocol::TableView definition) {
  const auto string = [&](std::string_view name) { return definition.string(name).value_or(""); };
  const Declaration declaration{.name = string("name"),
                                .durable = true,
                                .auto_delete = definition.flag("auto_delete"),
                                .arguments = definition.table("arguments")};
  if (string("kind") == "queue") {
    add_queue(id, declaration);
  } else if (string("kind") == "exchange") {
    add_exchange(id, {declaration, string("type"), definition.flag("internal")});
  } else {
    Destination& destination =
        existing_destination(string("destination"), definition.flag("to_exchange"), {});
    existing_exchange(string("source"))
        .bind(*catalog_, id, destination, string("key"), declaration.arguments);
  }
}

Exchange* VirtualHost::find_exchange(std::string_view name) const {
  const auto found = exchanges_.find(name);
  return found == exchanges_.end() ? nullptr : found->second.get();
}

Exchange& VirtualHost::existing_exchange(std::string_view name) const {
  if (Exchange* exchange = find_exchange(name)) return *exchange;
  throw Error{ReplyCode::kNotFound, "no {}", describe("exchange", name)};
}

Exchange& VirtualHost::named_exchange(std::string_view name) {
  check_not_default(name);
  return existing_exchange(name);
}

void VirtualHost::add_exchange(ObjectId id, const ExchangeDeclaration& declaration) {
  auto exchange = std::make_unique<Exchange>(id, declaration);
  exchange->charge = catalog_->charge(memory_of(declaration));
  if (declaration.type == kDelayedMessage) {
    exchange->waiting_room = make_ref<dispatch::Queue>(
        *engine_, static_cast<Host&>(*this), id, exchange->name, exchange->durable,
        dispatch::QueueOptions{.dead_letter_exchange = exchange->name,
                               .dead_letter_strategy = dispatch::DeadLetterStrategy::kAtLeastOnce,
                               .holds_delayed_publishes = true});
  }
  exchanges_.emplace(declaration.name, std::move(exchange));
}

void VirtualHost::declare_exchange(const ExchangeDeclaration& declaration) {
  std::ignore = exchange_type(declaration.type, declaration.arguments);
  check_not_default(declaration.name);
  const std::string resource = describe("exchange", declaration.name);
  if (const Exchange* exchange = find_exchange(declaration.name)) {
    const dispatch::Equivalence equivalence{resource};
    equivalence.check_text("type", exchange->type_name(), declaration.type);
    equivalence.check_flag("durable", exchange->durable, declaration.durable);
    equivalence.check_flag("auto_delete", exchange->auto_delete, declaration.auto_delete);
    equivalence.check_flag("internal", exchange->internal(), declaration.internal);
    equivalence.check_argument(kAlternateExchange, exchange->arguments.view(),
                               declaration.arguments);
    if (exchange->waiting_room) {
      equivalence.check_argument(kDelayedType, exchange->arguments.view(), declaration.arguments);
    }
    return;
  }
  check_not_reserved("exchange", declaration.name);
  catalog_->check_room();
  if (const auto alternate = declaration.arguments.find(kAlternateExchange);
      alternate && !alternate->string()) {
    throw Error{ReplyCode::kPreconditionFailed, "invalid type '{}' for arg '{}' in {}",
                alternate->type_name(), kAlternateExchange, resource};
  }
  add_exchange(catalog_->new_id(), declaration);
  store(existing_exchange(declaration.name), "exchange",
        {{"type", declaration.type}, {"internal", declaration.internal}});
  engine_->note_new_route();
}

void VirtualHost::delete_exchange(std::string_view name, bool if_unused) {
  check_not_default(name);
  if (name.starts_with(kReservedPrefix)) {
    throw Error{ReplyCode::kAccessRefused, "deletion of system {} not allowed",
                describe("exchange", name)};
  }
  Exchange* exchange = find_exchange(name);
  if (exchange == nullptr) return;
  if (if_unused && exchange->any_binding() != nullptr) {
    throw Error{ReplyCode::kPreconditionFailed, "{} in use", describe("exchange", name)};
  }
  remove_exchange(*exchange);
  remove_unused_exchanges();
}

void VirtualHost::remove_exchange(Exchange& exchange) {
  while (const Binding* binding = exchange.any_binding()) remove_binding(*binding);
  remove_inbound(exchange);
  if (exchange.waiting_room) exchange.waiting_room->destroy();
  if (exchange.durable) catalog_->erase(exchange.id);
  exchanges_.erase(exchanges_.find(exchange.name));
}

/// A list, not recursion: each may leave another unused, down a chain of any length.
void VirtualHost::remove_unused_exchanges() {
  while (!unused_exchanges_.empty()) {
    Exchange* exchange = find_exchange(unused_exchanges_.back());
    unused_exchanges_.pop_back();
    if (exchange != nullptr) remove_exchange(*exchange);
  }
}

QueueEntry* VirtualHost::find_queue(std::string_view name) const {
  const auto found = queues_.find(name);
  return found == queues_.end() ? nullptr : found->second.get();
}

void VirtualHost::throw_locked(const QueueEntry& entry) const {
  throw Error{ReplyCode::kResourceLocked,
              "cannot obtain exclusive access to locked {}. It could be originally declared on "
              "another connection or the exclusive property value does not match that of the "
              "original declaration.",
              describe("queue", entry.name)};
}

QueueEntry& VirtualHost::accessible_queue(std::string_view name, const Client& client) const {
  QueueEntry* entry = find_queue(name);
  if (entry == nullptr) throw Error{ReplyCode::kNotFound, "no {}", describe("queue", name)};
  if (entry->owner != nullptr && entry->owner != &client) throw_locked(*entry);
  return *entry;
}

dispatch::Queue& VirtualHost::queue(std::string_view name, const Client& client) {
  return *accessible_queue(name, client).queue;
}

QueueEntry& VirtualHost::add_queue(ObjectId id, const Declaration& declaration) {
  auto entry = std::make_unique<QueueEntry>(id, declaration);
  entry->charge = catalog_->charge(memory_of(declaration));
  entry->queue = make_ref<dispatch::Queue>(
      *engine_, static_cast<Host&>(*this), id, entry->name, entry->durable,
      dispatch::parse_queue_arguments(declaration.arguments, describe("queue", entry->name)));
  return *queues_like(declaration.name).emplace(declaration.name, std::move(entry)).first->second;
}

void VirtualHost::check_equivalent(const QueueEntry& entry, const QueueDeclaration& declaration,
                                   const Client* owner) const {
  if (entry.owner != owner) throw_locked(entry);
  const std::string resource = describe("queue", entry.name);
  const dispatch::Equivalence equivalence{resource};
  equivalence.check_flag("durable", entry.durable, declaration.durable);
  equivalence.check_flag("auto_delete", entry.auto_delete, declaration.auto_delete);
  dispatch::check_queue_arguments_equivalent(entry.arguments.view(), declaration.arguments,
                                             resource);
}

dispatch::Queue& VirtualHost::declare_queue(QueueDeclaration declaration, Client& client) {
  check_not_reserved("queue", declaration.name);
  const Client* owner = declaration.exclusive ? &client : nullptr;
  // An exclusive queue goes with its connection, so it has nothing to gain from the disk.
  declaration.durable = declaration.durable && !declaration.exclusive;
  if (const QueueEntry* entry = find_queue(declaration.name)) {
    check_equivalent(*entry, declaration, owner);
    return *entry->queue;
  }
  catalog_->check_room();
  const std::string generated = declaration.name.empty() ? "amq.gen-" + random_token() : "";
  if (declaration.name.empty()) declaration.name = generated;
  const std::string resource = describe("queue", declaration.name);
  if (dispatch::parse_queue_arguments(declaration.arguments, resource).type ==
      dispatch::QueueType::kQuorum) {
    if (!generated.empty()) {
      throw Error{ReplyCode::kPreconditionFailed,
                  "Cannot declare a server-named queue for type rabbit_quorum_queue"};
    }
    check_quorum_flags(declaration, resource);
  }
  QueueEntry& entry = add_queue(catalog_->new_id(), declaration);
  entry.owner = owner;
  if (owner != nullptr) client.exclusive_queues.add(entry);
  store(entry, "queue", {});
  engine_->note_new_route();
  return *entry.queue;
}

dispatch::Queue& VirtualHost::open_reply_queue() {
  const std::string name = text("{}.{}.{}", kReplyTo, random_token(), random_token());
  return *add_queue(catalog_->new_id(), {.name = name, .auto_delete = true}).queue;
}

std::uint64_t VirtualHost::delete_queue(std::string_view name, const Client& client, bool if_unused,
                                        bool if_empty) {
  if (find_queue(name) == nullptr) return 0;
  QueueEntry& entry = accessible_queue(name, client);
  const std::uint64_t count = entry.queue->ready_count();
  if (if_empty && count + entry.queue->delayed_count() + entry.queue->parked_count() != 0) {
    throw Error{ReplyCode::kPreconditionFailed, "{} not empty", describe("queue", name)};
  }
  if (if_unused && entry.queue->consumer_count() != 0) {
    throw Error{ReplyCode::kPreconditionFailed, "{} in use", describe("queue", name)};
  }
  remove_queue(entry);
  return count;
}

void VirtualHost::remove_queue(QueueEntry& entry) {
  entry.queue->destroy();
  remove_inbound(entry);
  if (entry.durable) catalog_->erase(entry.id);
  auto& queues = queues_like(entry.name);
  queues.erase(queues.find(entry.name));
  remove_unused_exchanges();
}

void VirtualHost::consumer_left(dispatch::Queue& queue) {
  if (engine_->stopping() || queue.destroyed() || queue.consumer_count() != 0) return;
  QueueEntry& entry = *queues_like(queue.name()).at(queue.name());
  if (entry.auto_delete) remove_queue(entry);
}

void VirtualHost::expire(dispatch::Queue& queue) { remove_queue(*find_queue(queue.name())); }

void VirtualHost::client_left(Client& client) {
  if (engine_->stopping()) return;
  while (QueueEntry* entry = client.exclusive_queues.take()) remove_queue(*entry);
}

Destination& VirtualHost::existing_destination(std::string_view name, bool is_exchange,
                                               const Client& client) const {
  if (is_exchange) return existing_exchange(name);
  return accessible_queue(name, client);
}

void VirtualHost::bind(const BindingRequest& request, const Client& client) {
  check_not_default(request.source);
  if (request.to_exchange) check_not_default(request.destination);
  Exchange& source = existing_exchange(request.source);
  Destination& destination = existing_destination(request.destination, request.to_exchange, client);
  if (source.find_binding(destination, request.key, request.arguments) != nullptr) return;
  catalog_->check_room();
  const Binding& binding =
      source.bind(*catalog_, catalog_->new_id(), destination, request.key, request.arguments);
  engine_->note_new_route();
  if (!is_durable(binding)) return;
  catalog_->put(binding.id, {{"kind", "binding"},
                             {"vhost", name_},
                             {"source", request.source},
                             {"destination", request.destination},
                             {"to_exchange", request.to_exchange},
                             {"key", request.key},
                             {"arguments", request.arguments}});
}

void VirtualHost::unbind(const BindingRequest& request, const Client& client) {
  check_not_default(request.source);
  const Destination* destination = nullptr;
  if (request.to_exchange) {
    check_not_default(request.destination);
    destination = find_exchange(request.destination);
  } else if (find_queue(request.destination) != nullptr) {
    destination = &accessible_queue(request.destination, client);
  }
  Exchange* source = find_exchange(request.source);
  if (source == nullptr || destination == nullptr) return;
  if (const Binding* binding = source->find_binding(*destination, request.key, request.arguments)) {
    remove_binding(*binding);
    remove_unused_exchanges();
  }
}

void VirtualHost::remove_binding(const Binding& binding) {
  Exchange& source = *binding.source;
  if (is_durable(binding)) catalog_->erase(binding.id);
  source.unbind(binding);
  if (source.auto_delete && source.any_binding() == nullptr)
    unused_exchanges_.push_back(source.name);
}

void VirtualHost::remove_inbound(Destination& destination) {
  while (!destination.inbound.empty()) remove_binding(destination.inbound.front());
}

}  // namespace ackmq::routing
