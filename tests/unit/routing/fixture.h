#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "memory_journal.h"
#include "refusal.h"
#include "routing/virtual_host.h"

namespace ackmq::testing {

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
};

/// A virtual host with one client, over a journal in memory.
class Host : Pinned {
 public:
  Host() { start(); }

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
    const std::string cc = array_of(letter.cc);
    const std::string bcc = array_of(letter.bcc);
    Names names;
    for (const auto* queue : vhost_->route(exchange, {.key = letter.key,
                                                      .cc = protocol::ArrayView{cc},
                                                      .bcc = protocol::ArrayView{bcc},
                                                      .headers = letter.headers.view()})) {
      names.push_back(queue->name());
    }
    std::ranges::sort(names);
    return names;
  }

  void restart() {
    engine_->committer().flush_for_stop();
    journal_.work();
    vhost_.reset();
    start();
  }
  /// As of the last restart.
  std::size_t stored_definitions() const { return journal_.metadata().definitions.size(); }

  routing::Client client;

 private:
  static routing::Declaration declaration(std::string_view name, const Flags& flags) {
    return {name, flags.durable, flags.auto_delete, flags.arguments.view()};
  }

  static std::string array_of(const Names& keys) {
    std::string bytes;
    for (const std::string& key : keys) bytes += protocol::Value{key}.encoded();
    return bytes;
  }

  void start() {
    const storage::Recovered recovered = journal_.restart();
    engine_.emplace(journal_, recovered, 1_MiB);
    catalog_.emplace(engine_->committer());
    vhost_.emplace(*engine_, *catalog_, "/");
    for (const auto& [id, bytes] : recovered.definitions) {
      vhost_->restore(id, protocol::TableView::validate(bytes));
    }
  }

  MemoryJournal journal_;
  std::optional<dispatch::Engine> engine_;
  std::optional<routing::Catalog> catalog_;
  std::optional<routing::VirtualHost> vhost_;
};

}  // namespace ackmq::testing
