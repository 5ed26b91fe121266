#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "dispatch/publish.h"
#include "dispatch/session.h"
#include "memory_journal.h"
#include "protocol/properties.h"
#include "support/log.h"

/// The tests' only contact with the dispatcher's interface.
namespace ackmq::testing {

using dispatch::ConsumerOptions;
using dispatch::Outcome;
using protocol::Table;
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
  std::optional<std::chrono::milliseconds> ttl;
  std::optional<std::uint8_t> priority;
  std::string id;
  Table headers;
};

inline dispatch::Message make_message(Number number, const Publish& how) {
  protocol::Properties properties{.priority = how.priority};
  if (!how.id.empty()) properties.message_id = how.id;
  if (!how.headers.view().empty()) properties.headers = how.headers.view();
  const std::string encoded = properties.encode();
  dispatch::Message message{{.persistent = how.persistent, .ttl = how.ttl, .properties = encoded},
                            how.bytes};
  const std::span<char> body = message.unfilled_body(how.bytes);
  store_big_endian(body.data(), number);
  store_big_endian(body.last(sizeof number).data(), number);
  return message;
}

/// 0 if the body is damaged.
inline Number number_of(const dispatch::Message& message) {
  const Bytes body = message.content().body;
  return body.ends_with(body.substr(0, sizeof(Number))) ? load_big_endian<Number>(&body.front())
                                                        : 0;
}

/// Why it was last dead-lettered, or empty.
inline std::string reason_of(const dispatch::Message& message) {
  if (!message.content().dead_lettered) return {};
  const auto properties = protocol::Properties::decode(message.content().properties);
  return std::string{*properties.headers->string("x-last-death-reason")};
}

struct Received {
  std::string queue;
  std::string consumer;  ///< Empty for a get.
  Tag tag;
  Number message;
  bool redelivered;
  bool auto_ack;
  std::uint64_t delivery_count;
  Instant at;
  std::string reason;
  std::string history;  ///< Encoded, if the message has moved within its queue.
};

/// A channel with a socket of its own.
class Channel final : dispatch::Outlet, dispatch::Task {
 public:
  using Queues = std::map<std::string, Ref<dispatch::Queue>>;

  Channel(dispatch::Engine& engine, const Queues& queues, std::string name)
      : engine_{&engine},
        queues_{&queues},
        socket_{engine},
        session_{engine, *this, socket_, std::move(name)} {}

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
  void close(Outcome outcome = Outcome::kChannelClosed) {
    get_ = {};
    session_.close(outcome);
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

  const std::vector<Received>& received() const { return received_; }
  /// There must be one.
  const Received& last() const { return received_.at(received_.size() - 1); }
  Numbers messages() const {
    return numbers_if([](const Received&) { return true; });
  }
  Numbers redelivered() const { return numbers_if(std::mem_fn(&Received::redelivered)); }
  Numbers messages_of(const std::string& consumer) const {
    return numbers_if([&](const Received& each) { return each.consumer == consumer; });
  }

  bool transactional = false;
  Names cancelled;
  std::function<void(const std::string&)> on_cancel = [this](const std::string& tag) {
    cancelled.push_back(tag);
  };
  std::function<void(const Received&)> on_delivery = [this](const Received& delivery) {
    received_.push_back(delivery);
  };

 private:
  struct Get {
    Ref<dispatch::Queue> queue;
    bool auto_ack = false;
  };

  void deliver(const dispatch::Delivery& delivery) override {
    on_delivery({.queue = delivery.consumer->queue->name(),
                 .consumer = delivery.consumer->tag,
                 .tag = std::to_underlying(delivery.tag),
                 .message = number_of(*delivery.message),
                 .redelivered = delivery.redelivered,
                 .auto_ack = delivery.consumer->auto_ack,
                 .delivery_count = delivery.delivery_count,
                 .at = engine_->now(),
                 .reason = reason_of(*delivery.message),
                 .history = std::string{delivery.message->content().history}});
    if (socket_has_room()) set_socket_room(socket_room_ - 1);
  }
  void revoked(const dispatch::Consumer& consumer) override { on_cancel(consumer.tag); }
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
  dispatch::Session session_;
};

/// An engine and its queues, over a journal and a clock that the test drives. Nothing is delivered
/// or written until it runs. A restart ends every channel. Its exchanges fan out, and no restart
/// changes their bindings.
class Dispatcher : dispatch::Host {
 public:
  explicit Dispatcher(std::size_t cache_bytes = 64_MiB) : cache_bytes_{cache_bytes} {
    log::set_level(log::Level::kError);
    crash();
  }
  virtual ~Dispatcher() { end_process(); }

  void declare(const std::string& name, const Table& arguments = {}, bool durable = true) {
    declare_with(name, dispatch::parse_queue_arguments(arguments.view(), name), durable);
  }
  void declare_with(const std::string& name, dispatch::QueueOptions options, bool durable = true) {
    declared_[name] = {.id = engine_->committer().new_id(), .options = std::move(options)};
    add_queue(name, durable);
    if (durable) write(storage::PutDefinition{.id = declared_[name].id, .bytes = name});
  }
  void remove(const std::string& name) {
    const auto removed = queues_.extract(name);
    removed.mapped()->destroy();
    if (removed.mapped()->durable()) write(storage::EraseDefinition{declared_.at(name).id});
  }
  void bind(const std::string& exchange, const Names& queues) {
    bindings_[exchange] = queues;
    engine_->note_new_route();
  }
  std::uint64_t purge(const std::string& name) { return queues_.at(name)->purge(); }
  bool has_queue(const std::string& name) const { return queues_.contains(name); }
  const dispatch::Queue& queue(const std::string& name) const { return *queues_.at(name); }
  std::uint64_t ready(const std::string& name) const { return queue(name).ready_count(); }
  std::uint64_t delayed(const std::string& name) const { return queue(name).delayed_count(); }
  std::uint64_t parked(const std::string& name) const { return queue(name).parked_count(); }
  std::size_t cached_bytes() { return engine_->pager().cached_bytes(); }
  Channel& open_channel() {
    return channels_.emplace_back(*engine_, queues_, "channel " + std::to_string(++opened_));
  }

  Number next_number() const { return published_ + 1; }
  /// False if the next message must wait for the journal. It is then not published.
  bool try_publish(const Names& names, const Publish& how) {
    dispatch::Message message = make_message(next_number(), how);
    const bool done = dispatch::publish(*engine_, message, find(names),
                                        {.confirmee = how.confirmed ? publisher_.get() : nullptr,
                                         .number = next_number(),
                                         .transactional = how.transactional});
    if (done) ++published_;
    return done;
  }
  /// Runs only if a queue must look a key up.
  void publish(const Names& names, const Publish& how = {}) {
    for (std::size_t count = 0; count < how.count; ++count) {
      if (try_publish(names, how)) continue;
      run();
      if (!try_publish(names, how)) throw std::runtime_error{"a publish is never taken"};
    }
  }

  Instant now() const { return now_; }
  /// Delivers, as a request from a client makes it do, without ending the turn.
  void dispatch() { engine_->run_tasks(); }
  void end_turn() { due_ = engine_->end_turn(); }
  /// Moves the clock, with no turn.
  void skip(Duration time) {
    engine_->set_time(now_ += time);
    on_time();
  }
  /// Takes turns until only time, or what the journal holds back, could change anything.
  void run() {
    for (int turn = 0; turn < 100'000; ++turn) {
      end_turn();
      if (!journal.work() && !engine_->has_tasks() && due_ > now_) return;
    }
    throw std::runtime_error{"the engine never comes to rest"};
  }
  /// Takes turns only when the engine has asked for them.
  void run_for(Duration time) {
    const Instant end = now_ + time;
    for (run(); due_ <= end; run()) skip(due_ - now_);
    skip(end - now_);
  }

  void crash(Duration downtime = {}) {
    end_process();
    const storage::Recovered recovered = journal.restart();
    now_ += downtime;
    on_start(recovered.position);
    engine_.emplace(journal, recovered, cache_bytes_);
    engine_->set_time(now_);
    for (const auto& [id, name] : recovered.definitions) add_queue(name, true);
    run();
  }
  void stop_and_start(Duration downtime = {}) {
    engine_->run_tasks();
    engine_->begin_stop();
    channels_.clear();
    engine_->committer().flush_for_stop();
    journal.release_commits();
    journal.work();
    crash(downtime);
  }

  MemoryJournal journal;
  Numbers confirms;
  Numbers refusals;
  /// Each line of the log about a queue describes it once.
  mutable std::size_t lines_logged = 0;
  std::function<void(Number)> on_confirm = [this](Number number) { confirms.push_back(number); };
  std::function<void()> on_time = [] {};
  /// Is told the last batch that a start found.
  std::function<void(Position)> on_start = [](Position) {};
  /// Is shown each dead letter before any queue is.
  std::function<void(const dispatch::Message&)> on_route = [](const dispatch::Message&) {};

 private:
  struct Publisher final : dispatch::Confirmee {
    explicit Publisher(Dispatcher& dispatcher) : owner{&dispatcher} {}
    void confirm(std::uint64_t number) override { owner->on_confirm(number); }
    void refuse(std::uint64_t number) override { owner->refusals.push_back(number); }
    Dispatcher* owner;
  };

  struct Declared {
    storage::ObjectId id{};
    dispatch::QueueOptions options;
  };

  std::span<dispatch::Queue* const> route(std::string_view exchange,
                                          const dispatch::Message& message) override {
    on_route(message);
    routed_ = find(bindings_[std::string{exchange}]);
    return routed_;
  }
  void expire(dispatch::Queue& queue) override { remove(queue.name()); }
  std::string describe(const dispatch::Queue& queue) const override {
    ++lines_logged;
    return queue.name();
  }

  std::vector<dispatch::Queue*> find(const Names& names) const {
    std::vector<dispatch::Queue*> queues;
    for (const std::string& name : names) {
      if (has_queue(name)) queues.push_back(queues_.at(name).get());
    }
    return queues;
  }
  void add_queue(const std::string& name, bool durable) {
    const auto& [id, options] = declared_.at(name);
    Host& host = *this;
    queues_[name] = make_ref<dispatch::Queue>(*engine_, host, id, name, durable, options);
  }
  void write(storage::Change change) {
    engine_->committer().batch().changes.push_back(std::move(change));
  }
  void end_process() {
    if (engine_) engine_->begin_stop();
    channels_.clear();
    for (const auto& [name, queue] : queues_) queue->abandon();
    queues_.clear();
  }

  std::size_t cache_bytes_;
  Instant now_{std::chrono::years{50}};
  Instant due_ = kNever;
  Number published_ = 0;
  int opened_ = 0;
  Ref<Publisher> publisher_ = make_ref<Publisher>(*this);
  std::optional<dispatch::Engine> engine_;
  std::map<std::string, Declared> declared_;
  std::map<std::string, Names> bindings_;
  std::vector<dispatch::Queue*> routed_;
  Channel::Queues queues_;
  std::list<Channel> channels_;
};

/// Longer than any change may stay unwritten.
inline constexpr Duration kAWhile = std::chrono::milliseconds{100};

inline Numbers from_to(Number first, Number last) {
  Numbers numbers(last - first + 1);
  std::ranges::iota(numbers, first);
  return numbers;
}

/// A dispatcher with the durable queue "q".
struct OneQueue : Dispatcher {
  explicit OneQueue(std::size_t cache_bytes = 64_MiB) : OneQueue{Table{}, cache_bytes} {}
  explicit OneQueue(const Table& arguments, std::size_t cache_bytes = 64_MiB)
      : Dispatcher{cache_bytes} {
    declare("q", arguments);
    run_for(kAWhile);
  }

  /// A new channel, once it has been given all that it can get.
  Channel& consumer(std::uint32_t prefetch = 0, const std::string& queue = "q") {
    Channel& channel = open_channel();
    channel.consume(queue, {.tag = "consumer", .prefetch = prefetch});
    run();
    return channel;
  }
};

}  // namespace ackmq::testing
