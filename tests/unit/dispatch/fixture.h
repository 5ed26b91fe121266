#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "dispatch/publish.h"
#include "dispatch/session.h"
#include "memory_journal.h"

/// The tests' only contact with the dispatcher's interface.
namespace ackmq::testing {

using dispatch::ConsumerOptions;
using dispatch::Outcome;
using storage::Position;

/// Messages are numbered from 1, in the order of publishing, across restarts.
using Number = std::uint64_t;
using Numbers = std::vector<Number>;
using Tag = std::uint64_t;
using Names = std::vector<std::string>;

struct Publish {
  std::size_t count = 1;
  std::size_t bytes = 16;  ///< At least that, since the body starts and ends with its number.
  bool persistent = true;
  bool confirmed = true;
  bool transactional = false;
};

struct Received {
  std::string queue;
  std::string consumer;  ///< Empty for a get.
  Tag tag;
  Number message;  ///< 0 if the body is damaged.
  bool redelivered;
  bool auto_ack;
};

/// A channel with a socket of its own.
class Channel final : dispatch::Outlet, dispatch::Task {
 public:
  using Queues = std::map<std::string, Ref<dispatch::Queue>>;

  Channel(dispatch::Engine& engine, const Queues& queues) : engine_{&engine}, queues_{&queues} {}

  void consume(const std::string& queue, ConsumerOptions options = {.tag = "consumer"}) {
    session_.consume(*queues_->at(queue), std::move(options));
  }
  void cancel(const std::string& consumer) { session_.cancel(consumer); }
  /// Like a connection, it asks again when it had to wait for the journal.
  void get(const std::string& queue, bool auto_ack = false) {
    get_ = {.queue = queues_->at(queue), .auto_ack = auto_ack};
    run();
  }
  bool awaits_get() const { return get_.queue != nullptr; }
  void close() {
    get_ = {};
    session_.close();
  }

  void share_prefetch(std::uint32_t count) { session_.set_shared_prefetch(count); }
  void resize_consumers(std::uint32_t prefetch) { session_.resize_running_consumers(prefetch); }
  /// The socket shuts after this many more deliveries.
  void set_socket_room(std::size_t deliveries) {
    socket_room_ = deliveries;
    socket_.set_open(deliveries != 0);
  }
  bool socket_has_room() const { return socket_room_ != 0; }

  /// False for a tag that it does not hold.
  bool settle(Tag tag, bool multiple, Outcome outcome) {
    const dispatch::DeliveryTag delivery{tag};
    return transactional ? session_.stage(delivery, multiple, outcome)
                         : session_.settle(delivery, multiple, outcome);
  }
  bool ack(Tag tag) { return settle(tag, false, Outcome::kAck); }
  bool ack_through(Tag tag) { return settle(tag, true, Outcome::kAck); }
  bool reject(Tag tag) { return settle(tag, false, Outcome::kReject); }
  bool requeue(Tag tag) { return settle(tag, false, Outcome::kRequeue); }
  void recover() { session_.requeue_all(); }
  void commit() { session_.commit(); }
  void rollback() { session_.rollback(); }

  Numbers messages() const {
    return numbers_if([](const Received&) { return true; });
  }
  Numbers redelivered() const { return numbers_if(std::mem_fn(&Received::redelivered)); }
  Numbers messages_of(const std::string& consumer) const {
    return numbers_if([&](const Received& each) { return each.consumer == consumer; });
  }

  bool transactional = false;
  Names cancelled;
  std::function<void(const Received&)> on_delivery = [this](const Received& delivery) {
    received_.push_back(delivery);
  };

 private:
  struct Get {
    Ref<dispatch::Queue> queue;
    bool auto_ack = false;
  };

  void deliver(const dispatch::Delivery& delivery) override {
    const Bytes body = delivery.message->content().body;
    on_delivery({.queue = delivery.consumer->queue->name(),
                 .consumer = delivery.consumer->tag,
                 .tag = std::to_underlying(delivery.tag),
                 .message = body.ends_with(body.substr(0, sizeof(Number)))
                                ? load_big_endian<Number>(&body.front())
                                : 0,
                 .redelivered = delivery.redelivered,
                 .auto_ack = delivery.consumer->auto_ack});
    if (socket_has_room()) set_socket_room(socket_room_ - 1);
  }
  void revoked(const dispatch::Consumer& consumer) override { cancelled.push_back(consumer.tag); }
  void run() override {
    if (!awaits_get()) return;
    if (session_.get(*get_.queue, get_.auto_ack) == dispatch::Session::GetResult::kAwaitsJournal) {
      engine_->await_journal(*this);
    } else {
      get_ = {};
    }
  }

  Numbers numbers_if(auto wanted) const {
    Numbers numbers;
    for (const Received& each : received_) {
      if (wanted(each)) numbers.push_back(each.message);
    }
    return numbers;
  }

  dispatch::Engine* engine_;
  const Queues* queues_;
  std::vector<Received> received_;
  Get get_;
  std::size_t socket_room_ = SIZE_MAX;
  dispatch::Valve socket_;
  dispatch::Session session_{*this, socket_};
};

/// An engine and its queues, over a journal and a clock that the test drives. Nothing is delivered
/// or written until it runs. A restart ends every channel.
class Dispatcher : Pinned {
 public:
  explicit Dispatcher(std::size_t cache_bytes = 64_MiB) : cache_bytes_{cache_bytes} { crash(); }

  void declare(const std::string& name, bool durable = true) {
    const storage::ObjectId id = engine_->committer().new_id();
    add_queue(id, name, durable);
    if (durable) write(storage::PutDefinition{.id = id, .bytes = name});
  }
  void remove(const std::string& name) {
    queues_.at(name)->destroy();
    if (queues_.at(name)->durable()) write(storage::EraseDefinition{ids_.at(name)});
    queues_.erase(name);
  }
  std::uint64_t purge(const std::string& name) { return queues_.at(name)->purge(); }
  bool has_queue(const std::string& name) const { return queues_.contains(name); }
  std::uint64_t ready(const std::string& name) const { return queues_.at(name)->ready_count(); }
  std::size_t cached_bytes() { return engine_->pager().cached_bytes(); }
  Channel& open_channel() { return channels_.emplace_back(*engine_, queues_); }

  Number next_number() const { return published_ + 1; }
  void publish(const Names& names, const Publish& how = {}) {
    std::vector<dispatch::Queue*> queues;
    for (const std::string& name : names) queues.push_back(queues_.at(name).get());
    for (std::size_t count = 0; count < how.count; ++count) {
      dispatch::Message message{{.persistent = how.persistent}, how.bytes};
      const std::span<char> body = message.unfilled_body(how.bytes);
      store_big_endian(body.data(), ++published_);
      store_big_endian(body.last(sizeof published_).data(), published_);
      dispatch::publish(*engine_, std::move(message), queues,
                        {.confirmee = how.confirmed ? publisher_.get() : nullptr,
                         .number = published_,
                         .transactional = how.transactional});
    }
  }

  /// Delivers, as a request from a client makes it do, without ending the turn.
  void dispatch() { engine_->run_tasks(); }
  void end_turn() { due_ = engine_->end_turn(); }
  /// Moves the clock, with no turn.
  void skip(Duration time) { engine_->set_time(now_ += time); }
  /// Takes turns until only time, or what the journal holds back, could change anything.
  void run() {
    for (int turn = 0; turn < 100'000; ++turn) {
      end_turn();
      if (!journal.work() && !engine_->has_tasks()) return;
    }
    throw std::runtime_error{"the engine never comes to rest"};
  }
  /// Takes turns only when the engine has asked for them.
  void run_for(Duration time) {
    const Instant end = now_ + time;
    for (run(); due_ <= end; run()) skip(due_ - now_);
    skip(end - now_);
  }

  void crash() {
    channels_.clear();
    queues_.clear();
    const storage::Recovered recovered = journal.restart();
    recovered_at_ = recovered.position;
    engine_.emplace(journal, recovered, cache_bytes_);
    engine_->set_time(now_);
    for (const auto& [id, name] : recovered.definitions) add_queue(id, name, true);
    run();
  }
  void stop_and_start() {
    channels_.clear();
    engine_->committer().flush_for_stop();
    journal.release_commits();
    journal.work();
    crash();
  }
  /// The last batch that the latest start found.
  Position recovered_at() const { return recovered_at_; }

  MemoryJournal journal;
  Numbers confirms;
  std::function<void(Number)> on_confirm = [this](Number number) { confirms.push_back(number); };

 private:
  struct Publisher final : dispatch::Confirmee {
    explicit Publisher(Dispatcher& dispatcher) : owner{&dispatcher} {}
    void confirm(std::uint64_t number) override { owner->on_confirm(number); }
    Dispatcher* owner;
  };

  void add_queue(storage::ObjectId id, const std::string& name, bool durable) {
    queues_[name] =
        make_ref<dispatch::Queue>(*engine_, id, name, durable, dispatch::QueueOptions{});
    ids_[name] = id;
  }
  void write(storage::Change change) {
    engine_->committer().batch().changes.push_back(std::move(change));
  }

  std::size_t cache_bytes_;
  Instant now_{std::chrono::years{50}};
  Instant due_ = kNever;
  Number published_ = 0;
  Position recovered_at_{};
  Ref<Publisher> publisher_ = make_ref<Publisher>(*this);
  std::optional<dispatch::Engine> engine_;
  std::map<std::string, storage::ObjectId> ids_;
  Channel::Queues queues_;
  std::list<Channel> channels_;
};

}  // namespace ackmq::testing
