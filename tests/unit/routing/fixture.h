#pragma once

#include <algorithm>
#include <catch2/catch.hpp>
#include <optional>
#include <string>
#include <vector>

#include "dispatch/publish.h"
#include "dispatch/session.h"
#include "memory_journal.h"
#include "protocol/properties.h"
#include "refusal.h"
#include "routing/virtual_host.h"
#include "support/log.h"

namespace ackmq::testing {

using namespace std::chrono_literals;
using protocol::Table;
using Names = std::vector<std::string>;

struct Flags {
  bool durable = true;
  bool auto_delete = false;
  bool internal = false;
  bool exclusive = false;
  Table arguments;
};

struct Letter {
  std::string key;
  Table headers;
  Names cc;
  Names bcc;
  protocol::Properties properties{.delivery_mode = 2};  ///< All but the headers.
};

struct Received {
  std::string exchange;
  std::string key;
  Table headers;
};

/// A virtual host with one client, over a journal in memory, with the clock in the test's hands.
class Host final : dispatch::Outlet {
 public:
  Host() {
    log::set_level(log::Level::kError);
    start();
  }

  routing::VirtualHost* operator->() { return &*vhost_; }

  void exchange(std::string_view name, std::string_view type, const Flags& flags = {}) {
    vhost_->declare_exchange({declaration(name, flags), type, flags.internal});
  }
  void queue(std::string_view name, const Flags& flags = {}) {
    vhost_->declare_queue({declaration(name, flags), flags.exclusive}, client);
  }
  void delete_queue(std::string_view name) { vhost_->delete_queue(name, client, false, false); }
  void lose_last_consumer(std::string_view name) {
    vhost_->consumer_left(vhost_->queue(name, client));
  }

  /// The destination is an exchange if there is one of that name.
  void bind(std::string_view source, std::string_view destination, std::string_view key = "",
            const Table& arguments = {}) {
    vhost_->bind({source, destination, has_exchange(destination), key, arguments.view()}, client);
  }
  void unbind(std::string_view source, std::string_view destination, std::string_view key = "",
              const Table& arguments = {}) {
    vhost_->unbind({source, destination, has_exchange(destination), key, arguments.view()}, client);
  }

  bool has_exchange(std::string_view name) {
    return refusal_of([&] { std::ignore = vhost_->named_exchange(name); }).empty();
  }
  bool has_queue(const std::string& name) { return !route("", {.key = name}).empty(); }

  /// The queues that it reaches, sorted.
  Names route(std::string_view exchange, const Letter& letter = {}) {
    Names names;
    for (const auto* queue : queues_for(message_of(exchange, letter))) {
      names.push_back(queue->name());
    }
    std::ranges::sort(names);
    return names;
  }

  void publish(std::string_view exchange, const Letter& letter) {
    dispatch::Message message = message_of(exchange, letter);
    REQUIRE(dispatch::publish(*engine_, message, queues_for(message), {}));
    run();
  }

  /// Gets all the ready messages, and then ends their deliveries with `outcome`.
  std::vector<Received> take(std::string_view queue,
                             dispatch::Outcome outcome = dispatch::Outcome::kAck) {
    dispatch::Valve socket{*engine_};
    dispatch::Session session{*engine_, *this, socket, "test"};
    run();
    while (session.get(vhost_->queue(queue, client), false) != dispatch::Queue::GetResult::kEmpty) {
      run();
    }
    session.close(outcome);
    run();
    return std::exchange(received_, {});
  }
  Names take_keys(std::string_view queue) {
    Names keys;
    for (const Received& each : take(queue)) keys.push_back(each.key);
    return keys;
  }

  void run_for(Duration time) {
    const Instant end = now_ + time;
    for (Instant due = run(); now_ < end; due = run()) {
      now_ = std::min(end, due);
      engine_->set_time(now_);
    }
  }

  void begin_stop() { engine_->begin_stop(); }
  void restart(Duration downtime = {}) {
    engine_->committer().flush_for_stop();
    journal_.work();
    vhost_.reset();
    now_ += downtime;
    start();
  }
  routing::Catalog& catalog() { return *catalog_; }
  const MemoryJournal& journal() const { return journal_; }
  /// As of the last restart.
  std::size_t stored_definitions() const { return journal_.metadata().definitions.size(); }

  routing::Client client;

 private:
  static routing::Declaration declaration(std::string_view name, const Flags& flags) {
    return {name, flags.durable, flags.auto_delete, flags.arguments.view()};
  }

  static protocol::Array array_of(const Names& keys) {
    protocol::Array array;
    for (const std::string& key : keys) array.add(key);
    return array;
  }

  static protocol::TableView headers_of(const dispatch::Content& content) {
    return protocol::Properties::decode(content.properties).headers.value_or(protocol::TableView{});
  }

  static dispatch::Message message_of(std::string_view exchange, const Letter& letter) {
    Table headers = letter.headers;
    if (!letter.cc.empty()) headers.add("CC", array_of(letter.cc));
    protocol::Properties properties = letter.properties;
    properties.headers = headers.view();
    const protocol::Array bcc = array_of(letter.bcc);
    const std::string encoded = properties.encode();
    const dispatch::Envelope envelope{.persistent = properties.persistent(),
                                      .exchange = exchange,
                                      .routing_key = letter.key,
                                      .bcc = bcc.view(),
                                      .properties = encoded};
    return dispatch::Message{envelope, 0};
  }

  std::span<dispatch::Queue* const> queues_for(const dispatch::Message& message) {
    const dispatch::Content content = message.content();
    const protocol::TableView headers = headers_of(content);
    return vhost_->route(content.exchange, {.key = content.routing_key,
                                            .cc = headers.array("CC"),
                                            .bcc = content.bcc,
                                            .headers = headers,
                                            .properties = content.properties});
  }

  void deliver(const dispatch::Delivery& delivery) override {
    const dispatch::Content content = delivery.message->content();
    received_.emplace_back(std::string{content.exchange}, std::string{content.routing_key},
                           Table{headers_of(content)});
  }
  void revoked(const dispatch::Consumer& /*consumer*/) override {}

  /// Takes turns until only time could change anything, and returns when that is.
  Instant run() {
    while (true) {
      const Instant due = engine_->end_turn();
      if (!journal_.work() && !engine_->has_tasks() && due > now_) return due;
    }
  }

  void start() {
    const storage::Recovered recovered = journal_.restart();
    engine_.emplace(journal_, recovered, 1_MiB);
    engine_->set_time(now_);
    catalog_.emplace(engine_->committer());
    vhost_.emplace(*engine_, *catalog_, "/");
    for (const auto& [id, bytes] : recovered.definitions) {
      vhost_->restore(id, protocol::TableView::validate(bytes));
    }
  }

  Instant now_{std::chrono::years{50}};
  std::vector<Received> received_;
  MemoryJournal journal_;
  std::optional<dispatch::Engine> engine_;
  std::optional<routing::Catalog> catalog_;
  std::optional<routing::VirtualHost> vhost_;
};

}  // namespace ackmq::testing
