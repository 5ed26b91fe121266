#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dispatch/queue.h"
#include "routing/catalog.h"
#include "routing/exchange.h"

namespace ackmq::routing {

inline constexpr std::string_view kReplyTo = "amq.rabbitmq.reply-to";

struct QueueDeclaration : Declaration {
  bool exclusive = false;
};

struct Client;

struct QueueEntry : Destination {
  using Destination::Destination;
  ~QueueEntry() {
    if (queue) queue->abandon();
  }

  const Client* owner = nullptr;  ///< Set if it is exclusive.
  ListHook owner_hook;
};

/// A connection, as the owner of exclusive queues.
struct Client {
  List<QueueEntry, &QueueEntry::owner_hook> exclusive_queues;
};

struct BindingRequest {
  std::string_view source;
  std::string_view destination;
  bool to_exchange = false;
  std::string_view key;
  protocol::TableView arguments;
};

/// A namespace of exchanges, queues and bindings, with RabbitMQ's rules for them. A request that
/// breaks one throws protocol::Error, and changes nothing.
class VirtualHost final : dispatch::Host {
 public:
  VirtualHost(dispatch::Engine& engine, Catalog& catalog, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Such as "queue 'orders' in vhost '/'".
  [[nodiscard]] std::string describe(std::string_view kind, std::string_view name) const;

  /// Brings back a stored exchange, queue or binding. They must come in the order of their ids.
  void restore(ObjectId id, protocol::TableView definition);

  void declare_exchange(const ExchangeDeclaration& declaration);
  /// Refuses the default exchange.
  [[nodiscard]] Exchange& named_exchange(std::string_view name);
  void delete_exchange(std::string_view name, bool if_unused);

  /// An empty name asks for a generated one.
  dispatch::Queue& declare_queue(QueueDeclaration declaration, Client& client);
  [[nodiscard]] dispatch::Queue& queue(std::string_view name, const Client& client);
  /// Returns how many ready messages it held.
  std::uint64_t delete_queue(std::string_view name, const Client& client, bool if_unused,
                             bool if_empty);

  void bind(const BindingRequest& request, const Client& client);
  void unbind(const BindingRequest& request, const Client& client);

  /// A queue for direct reply-to. Only the default exchange can name it, and it goes with its
  /// consumer.
  [[nodiscard]] dispatch::Queue& open_reply_queue();
  [[nodiscard]] bool has_reply_queue(std::string_view name) const {
    return reply_queues_.contains(name);
  }

  /// Deletes the queue if it is auto-delete and that was its last consumer. This and the next
  /// delete nothing when it is only the broker that stops.
  void consumer_left(dispatch::Queue& queue);
  void client_left(Client& client);

  /// The queues that a message goes to, each once. Valid until the next call.
  [[nodiscard]] std::span<dispatch::Queue* const> route(std::string_view exchange,
                                                        const Address& address);
  /// What that call cost.
  [[nodiscard]] std::size_t routing_steps() const { return search_.steps(); }

 private:
  using Queues = StringMap<std::unique_ptr<QueueEntry>>;

  [[nodiscard]] Queues& queues_like(std::string_view name) {
    return name.starts_with(kReplyTo) ? reply_queues_ : queues_;
  }
  [[nodiscard]] Exchange* find_exchange(std::string_view name) const;
  [[nodiscard]] QueueEntry* find_queue(std::string_view name) const;
  [[nodiscard]] Exchange& existing_exchange(std::string_view name) const;
  [[nodiscard]] QueueEntry& accessible_queue(std::string_view name, const Client& client) const;
  [[nodiscard]] Destination& existing_destination(std::string_view name, bool is_exchange,
                                                  const Client& client) const;
  [[noreturn]] void throw_locked(const QueueEntry& entry) const;
  void check_equivalent(const QueueEntry& entry, const QueueDeclaration& declaration,
                        const Client* owner) const;

  void add_exchange(ObjectId id, const ExchangeDeclaration& declaration);
  QueueEntry& add_queue(ObjectId id, const Declaration& declaration);
  void store(const Destination& object, std::string_view kind, protocol::Table details);

  void remove_binding(const Binding& binding);
  void remove_inbound(Destination& destination);
  void remove_exchange(Exchange& exchange);
  void remove_queue(QueueEntry& entry);
  void remove_unused_exchanges();

  [[nodiscard]] std::span<dispatch::Queue* const> route(std::string_view exchange,
                                                        const dispatch::Message& message) override;
  void expire(dispatch::Queue& queue) override;
  [[nodiscard]] std::string describe(const dispatch::Queue& queue) const override;

  /// Null stands for the default exchange.
  std::span<dispatch::Queue* const> route_from(Exchange* first, const Address& address);
  void route_by_name(std::string_view key);
  void route_through(const Exchange& exchange);
  void reach(Destination& destination);

  dispatch::Engine* engine_;
  Catalog* catalog_;
  std::string name_;
  Queues queues_;
  Queues reply_queues_;
  StringMap<std::unique_ptr<Exchange>> exchanges_;
  std::vector<std::string> unused_exchanges_;  ///< Auto-delete, and just lost their last binding.

  // Scratch space for `route`.
  std::uint64_t routing_ = 0;
  std::vector<dispatch::Queue*> reached_queues_;
  std::vector<const Exchange*> reached_exchanges_;
  Search search_;
};

}  // namespace ackmq::routing
