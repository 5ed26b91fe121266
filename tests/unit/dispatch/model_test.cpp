#include "model.h"

#include <array>
#include <initializer_list>
#include <random>

#include "fates.h"
#include "seeded.h"

namespace ackmq::testing {
namespace {

using namespace std::chrono_literals;

/// An action rolls dice for its details, so it makes sense in any state, and a failing run shrinks
/// by dropping actions.
class Dice {
 protected:
  void reseed(unsigned seed) { dice_.seed(seed); }
  std::size_t below(std::size_t end) { return dice_() % end; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return std::span{values}[below(values.size())];
  }
  template <typename Map>
  Map::key_type any_key(const Map& map) {
    return std::next(map.begin(), static_cast<std::ptrdiff_t>(below(map.size())))->first;
  }
  std::string new_name(const std::string& kind) { return kind + std::to_string(++names_); }

  void move_disk_of(MemoryJournal& journal) {
    if (!one_in(3)) journal.write_batch();
    if (!one_in(3)) journal.perform_read();
    if (!one_in(3)) journal.report_commits();
    if (!one_in(3)) journal.answer_read();
  }
  void run_with_slow_disk_on(Dispatcher& real) {
    if (one_in(2)) {
      real.journal.hold_commits();
    } else {
      real.journal.hold_reads();
    }
    real.run_for(one_of<Duration>({0ms, 100ms, 4s}));
    real.journal.release_commits();
    real.journal.release_reads();
  }

 private:
  std::mt19937 dice_{0};  // NOLINT(bugprone-random-generator-seed): runs must repeat
  int names_ = 0;
};

/// Makes each request of both the model and the dispatcher.
class Trial : Dice {
 public:
  explicit Trial(std::size_t cache_bytes) : cache_bytes_{cache_bytes}, real_{cache_bytes} {
    real_.on_confirm = [this](Number number) { model_.on_confirm(number); };
    add_queue(true);
    reopen();
  }

  void perform(void (Trial::*action)(), unsigned seed) {
    reseed(seed);
    (this->*action)();
    for (const std::string& name : model_.queue_names()) {
      model_.expect(real_.has_queue(name) && real_.ready(name) == model_.ready(name),
                    "a queue has exactly the messages that are ready");
    }
    if (!model_.broken().empty()) RC_FAIL(model_.broken());
  }

  void declare() {
    if (model_.queue_names().size() < 3) add_queue(!one_in(4));
  }
  void remove() {
    const std::string name = any_queue();
    model_.remove(name);
    real_.remove(name);
    if (model_.queue_names().empty()) add_queue(true);
  }
  void purge() {
    const std::string name = any_queue();
    const std::size_t ready = model_.ready(name);
    model_.purge(name);
    model_.expect(real_.purge(name) == ready, "a purge counts the ready messages");
  }

  void publish() { publish_some(false); }
  /// Long enough to outrun the delivered mark.
  void flood() {
    if (one_in(8)) send({any_queue()}, {.count = 10'500, .confirmed = false});
  }

  void consume() {
    Model::Session& session = any_session();
    const ConsumerOptions options{.tag = new_name("consumer"),
                                  .priority = one_of({0, 0, 1}),
                                  .prefetch = one_of({0U, 1U, 3U, 20U, 700U}),
                                  .auto_ack = one_in(6)};
    const std::string queue = any_queue();
    session.consumers[options.tag] = {options, queue};
    session.channel->consume(queue, options);
  }
  void cancel() {
    Model::Session& session = any_session();
    if (session.consumers.empty()) return;
    const std::string tag = any_key(session.consumers);
    session.consumers.erase(tag);
    session.channel->cancel(tag);
  }
  void get() {
    Model::Session& session = any_session();
    const std::string queue = any_queue();
    const bool auto_ack = one_in(4);
    for (int count = one_of({1, 1, 10}); count > 0 && !session.channel->awaits_get(); --count) {
      const bool empty = model_.ready(queue) == 0;
      const Tag before = session.last_tag;
      session.channel->get(queue, auto_ack);
      model_.expect(empty || session.last_tag != before || session.channel->awaits_get(),
                    "a get finds a ready message");
    }
  }

  void settle_one() {
    Model::Session& session = any_session();
    const Tag tag = session.unacked.empty() || one_in(8) ? below(session.last_tag + 2)
                                                         : any_key(session.unacked);
    settle(session, tag, one_in(3), any_outcome());
  }
  void settle_all() {
    Model::Session& session = any_session();
    settle(session, 0, true, any_outcome());
  }
  /// Leaves stragglers.
  void settle_most() {
    Model::Session& session = any_session();
    const std::size_t spare = one_of({2U, 8U, 100U});
    std::vector<Tag> tags;
    for (const auto& [tag, unacked] : session.unacked) {
      if (!one_in(spare)) tags.push_back(tag);
    }
    for (const Tag tag : tags) settle(session, tag, false, Outcome::kAck);
  }
  void commit() {
    Model::Session& session = any_session();
    if (one_in(2)) publish_some(true);
    model_.commit(session);
    session.channel->commit();
  }
  void rollback() {
    Model::Session& session = any_session();
    Model::rollback(session);
    session.channel->rollback();
  }
  void recover() {
    Model::Session& session = any_session();
    model_.recover(session);
    session.channel->recover();
  }
  void close_channel() {
    close(any_session());
    reopen();
  }

  void share_prefetch() {
    Model::Session& session = any_session();
    session.shared_prefetch = one_of({0U, 0U, 1U, 5U, 100U});
    session.throttled = true;
    session.channel->share_prefetch(session.shared_prefetch);
  }
  void resize_consumers() {
    Model::Session& session = any_session();
    const std::uint32_t prefetch = one_of({0U, 1U, 50U});
    for (auto& [tag, consumer] : session.consumers) consumer.prefetch = prefetch;
    session.channel->resize_consumers(prefetch);
  }
  void limit_socket() {
    Model::Session& session = any_session();
    session.throttled = true;
    session.channel->set_socket_room(one_of<std::size_t>({0, 1, 30, SIZE_MAX, SIZE_MAX}));
  }

  void dispatch() { real_.dispatch(); }
  void end_turn() {
    real_.skip(one_of<Duration>({0ms, 1ms, 3ms, 30ms, 30ms, 4s}));
    real_.end_turn();
    model_.expect(real_.cached_bytes() <= cache_bytes_, "a turn ends within the cache budget");
  }
  void move_disk() { move_disk_of(real_.journal); }
  void run_with_slow_disk() { run_with_slow_disk_on(real_); }
  void rest() {
    real_.run_for(one_of<Duration>({100ms, 10s}));
    model_.expect_rest();
  }

  void crash() {
    if (one_in(2)) real_.journal.write_batch();
    real_.on_start = [this](Position found) { model_.restart(found, true); };
    real_.crash();
    reopen();
  }
  void stop() {
    real_.on_start = [this](Position found) { model_.restart(found, false); };
    real_.stop_and_start();
    reopen();
  }

  void drain() {
    for (Model::Session& session : model_.sessions) close(session);
    reopen();
    Model::Session& session = model_.sessions.front();
    for (const std::string& queue : model_.queue_names()) {
      const ConsumerOptions options{.tag = new_name("drain"), .auto_ack = true};
      session.consumers[options.tag] = {options, queue};
      session.channel->consume(queue, options);
    }
    rest();
    model_.expect(real_.journal.holds_only_definitions(), "settled messages leave the store");
    model_.expect(real_.cached_bytes() == 0, "settled messages leave the cache");
  }

 private:
  std::string any_queue() {
    const Names names = model_.queue_names();
    return names[below(names.size())];
  }
  Model::Session& any_session() { return model_.sessions.at(below(model_.sessions.size())); }
  Outcome any_outcome() {
    return one_of({Outcome::kAck, Outcome::kAck, Outcome::kRequeue, Outcome::kReject});
  }

  void add_queue(bool durable) {
    const std::string name = new_name("queue");
    model_.declare(name, durable);
    real_.declare(name, {}, durable);
  }

  void reopen() {
    if (model_.queue_names().empty()) add_queue(true);
    for (Model::Session& session : model_.sessions) {
      if (session.channel != nullptr) continue;
      session.channel = &real_.open_channel();
      session.channel->transactional = one_in(4);
      session.channel->on_delivery = [this, &session](const Received& delivery) {
        model_.on_delivery(session, delivery);
      };
    }
  }

  void close(Model::Session& session) {
    session.channel->close();
    model_.close(session);
  }

  void send(const Names& queues, const Publish& how) {
    model_.publish(queues, how, real_.next_number());
    real_.publish(queues, how);
  }

  void publish_some(bool transactional) {
    const Names queues = one_in(3) ? model_.queue_names() : Names{any_queue()};
    for (int run = one_of({1, 1, 5}); run > 0; --run) {
      auto how = one_of<Publish>({{.count = 1},
                                  {.count = 3, .bytes = 300},
                                  {.count = 12, .bytes = 2000},
                                  {.count = 10, .bytes = 20'000},
                                  {.count = 2, .bytes = 150'000}});
      if (one_in(40)) how = {.count = 600};
      how.persistent = !one_in(3);
      how.confirmed = !transactional && one_in(2);
      how.transactional = transactional;
      send(queues, how);
    }
  }

  void settle(Model::Session& session, Tag tag, bool multiple, Outcome outcome) {
    const bool known = model_.settle(session, tag, multiple, outcome);
    model_.expect(session.channel->settle(tag, multiple, outcome) == known,
                  "exactly the unknown tags are refused");
  }

  std::size_t cache_bytes_;
  Dispatcher real_;
  Model model_{real_.journal};
};

/// The same for queues with random arguments, whose consumers fail.
class FailureTrial : Dice {
 public:
  explicit FailureTrial(std::size_t cache_bytes) : real_{cache_bytes} {
    real_.declare_with(Fates::kDead, {.max_length = Fates::kDeadCapacity,
                                      .overflow = dispatch::Overflow::kRejectPublish});
    real_.run_for(kAWhile);
    real_.on_confirm = [this](Number number) { fates_.on_confirm(number); };
    real_.on_time = [this] { fates_.on_time(); };
    real_.on_start = [this](Position found) { fates_.on_start(found); };
    real_.on_route = [this](const dispatch::Message& letter) {
      fates_.on_dead_letter(number_of(letter), reason_of(letter));
    };
  }

  void perform(void (FailureTrial::*action)(), unsigned seed) {
    reseed(seed);
    reopen();
    (this->*action)();
    if (!fates_.broken().empty()) RC_FAIL(fates_.broken());
  }

  void declare() {
    if (fates_.queue_names().size() == 2) return;
    const std::string name = new_name("queue");
    real_.declare_with(name, any_options(), !one_in(6));
    fates_.declare(name);
  }
  void remove() { remove_queue(any_queue()); }
  void purge() {
    catch_up();
    const std::string name = any_queue();
    fates_.purge(name);
    real_.purge(name);
  }
  void rebind() {
    fates_.bound = !one_in(3);
    real_.bind(Fates::kDead, fates_.bound ? Names{Fates::kDead} : Names{});
  }

  void publish() {
    const std::string queue = any_queue();
    const auto bytes = one_of<std::size_t>({16, 16, 3000, 70'000});
    for (int count = one_of({1, 3, 12}); count > 0; --count) {
      Publish how{.bytes = bytes, .persistent = !one_in(4), .priority = below(3)};
      if (one_in(5)) how.ttl = one_of({0ms, 20ms, 3000ms, 60'000ms});
      if (one_in(2)) how.id = std::to_string(below(12));
      send(queue, how);
    }
  }

  void consume() {
    Fates::Session& session = any_session();
    subscribe(session, any_queue(),
              {.prefetch = one_of({0U, 1U, 1U, 3U, 20U}), .auto_ack = one_in(12)});
  }
  void cancel() {
    Fates::Session& session = any_session();
    if (session.consumers.empty()) return;
    session.channel->cancel(session.consumers.extract(any_key(session.consumers)).key());
  }
  void get() {
    Channel& channel = *any_session().channel;
    if (!channel.awaits_get()) channel.get(any_queue(), one_in(4));
  }
  void collect() {
    Channel& channel = *any_session().channel;
    for (int count = one_of({1, 30}); count > 0 && !channel.awaits_get(); --count) {
      channel.get(Fates::kDead, true);
    }
  }
  void settle_some() {
    using enum Outcome;
    Fates::Session& session = any_session();
    for (int count = one_of({1, 2, 20}); count > 0 && !session.unacked.empty(); --count) {
      settle(session, any_key(session.unacked), one_of({kAck, kRequeue, kRequeue, kReject}));
    }
  }
  /// Long enough to reach the brake.
  void loop_hot() {
    Fates::Session& session = any_session();
    for (int count = 0; count < 110 && !session.unacked.empty(); ++count) {
      settle(session, session.unacked.rbegin()->first, Outcome::kRequeue);
      real_.dispatch();
    }
  }
  void close_channel() {
    close(any_session(), one_of({Outcome::kChannelClosed, Outcome::kConnectionLost}));
  }
  void limit_socket() {
    Channel& channel = *any_session().channel;
    channel.set_socket_room(one_of<std::size_t>({0, 1, SIZE_MAX, SIZE_MAX}));
  }

  void dispatch() { real_.dispatch(); }
  void end_turn() {
    real_.skip(one_of<Duration>({0ms, 1ms, 3ms, 30ms, 30ms, 700ms, 4s}));
    real_.end_turn();
  }
  void move_disk() { move_disk_of(real_.journal); }
  void run_with_slow_disk() { run_with_slow_disk_on(real_); }
  void catch_up() {
    real_.run();
    fates_.expect_rest();
    for (const Fates::Session& session : fates_.sessions) {
      fates_.expect(!session.channel->awaits_get(), "a get is answered in the end");
    }
  }
  void rest() {
    real_.run();
    const auto time = one_of<Duration>({50ms, 1s, 1s, 40s});
    real_.run_for(time);
    catch_up();
    if (time >= 1s) fates_.expect_resent();
  }

  void crash() {
    if (one_in(2)) real_.journal.write_batch();
    real_.crash(any_downtime());
  }
  void stop() { real_.stop_and_start(any_downtime()); }

  void drain() {
    for (Fates::Session& session : fates_.sessions) close(session, Outcome::kChannelClosed);
    reopen();
    Fates::Session& session = fates_.sessions.front();
    for (const std::string& queue : fates_.queue_names()) {
      subscribe(session, queue, {.auto_ack = true});
    }
    real_.run_for(5min);
    catch_up();
    for (const std::string& queue : fates_.queue_names()) {
      fates_.expect(real_.ready(queue) + real_.delayed(queue) == 0, "every message gets out");
      if (real_.parked(queue) != 0) remove_queue(queue);
    }
    real_.purge(Fates::kDead);
    real_.run_for(kAWhile);
    fates_.expect(real_.journal.holds_only_definitions(), "settled messages leave the store");
    fates_.expect(real_.cached_bytes() == 0, "settled messages leave the cache");
  }

 private:
  dispatch::QueueOptions any_options() {
    using enum dispatch::DeadLetterStrategy;
    using enum dispatch::RetryType;
    dispatch::QueueOptions options{
        .dead_letter_strategy = one_of({kPark, kAtLeastOnce, kAtLeastOnce, kAtMostOnce}),
        .max_priority = one_of({0U, 2U}),
        .single_active_consumer = one_in(5),
        .delivery_limit = one_of({-1, -1, 0, 1, 3})};
    if (!one_in(3)) options.dead_letter_exchange = Fates::kDead;
    if (one_in(4)) options.message_ttl = one_of<Duration>({50ms, 5s, 1min});
    // Only as a dead letter can the model see what is pushed out.
    if (options.dead_letter_exchange && one_in(4)) options.max_length = one_of({0U, 2U, 15U});
    if (one_in(3)) options.overflow = dispatch::Overflow::kRejectPublish;
    if (one_in(2)) {
      options.backoff = {.min = one_of<Duration>({10ms, 300ms, 5s}),
                         .max = 20s,
                         .jitter_percent = one_of({0U, 0U, 50U}),
                         .type = one_of({kAll, kAll, kReturned, kFailed})};
    }
    if (one_in(2)) options.consumer_timeout = one_of<Duration>({400ms, 3s});
    if (one_in(3)) options.deduplication_window = one_of<Duration>({100ms, 10s});
    if (one_in(4)) options.max_in_flight = one_of({1U, 5U});
    return options;
  }
  Duration any_downtime() { return one_of<Duration>({0s, 0s, 1s, 1min}); }
  std::string any_queue() {
    const Names names = fates_.queue_names();
    return names[below(names.size())];
  }
  Fates::Session& any_session() { return fates_.sessions.at(below(fates_.sessions.size())); }

  void reopen() {
    if (fates_.queue_names().empty()) declare();
    for (Fates::Session& session : fates_.sessions) {
      if (session.channel != nullptr) continue;
      session.channel = &real_.open_channel();
      session.channel->on_delivery = [this, &session](const Received& delivery) {
        fates_.on_delivery(session, delivery);
      };
      session.channel->on_cancel = [&session](const std::string& tag) {
        session.consumers.erase(tag);
      };
    }
  }
  void close(Fates::Session& session, Outcome outcome) {
    while (!session.unacked.empty())
      fates_.settle(session, session.unacked.begin()->first, outcome);
    session.channel->close(outcome);
    session = {};
  }
  void remove_queue(const std::string& name) {
    fates_.remove(name);
    real_.remove(name);
  }
  void subscribe(Fates::Session& session, const std::string& queue, ConsumerOptions options) {
    options.tag = new_name("consumer");
    session.consumers[options.tag] = {options, queue};
    session.channel->consume(queue, options);
  }
  void settle(Fates::Session& session, Tag tag, Outcome outcome) {
    fates_.settle(session, tag, outcome);
    fates_.expect(session.channel->settle(tag, false, outcome), "every delivery can be answered");
  }
  void send(const std::string& queue, const Publish& how) {
    const Number number = real_.next_number();
    const std::uint64_t duplicates = real_.queue(queue).counters().duplicates;
    const bool is_new = fates_.publish(queue, how, number);
    if (!real_.try_publish({queue}, how)) return fates_.retract(number);
    if (!real_.refusals.empty() && real_.refusals.back() == number) fates_.retract(number);
    fates_.expect(is_new == (real_.queue(queue).counters().duplicates == duplicates),
                  "exactly the duplicates are dropped", number);
  }

  Dispatcher real_;
  Fates fates_{real_};
};

template <typename Kind>
struct Action {
  const char* name;
  void (Kind::*perform)();
  unsigned weight;
};

constexpr auto kActions = std::to_array<Action<Trial>>({
    {"end a turn", &Trial::end_turn, 50},
    {"move the disk", &Trial::move_disk, 40},
    {"dispatch", &Trial::dispatch, 6},
    {"run with a slow disk", &Trial::run_with_slow_disk, 8},
    {"rest", &Trial::rest, 8},
    {"publish", &Trial::publish, 36},
    {"flood", &Trial::flood, 1},
    {"consume", &Trial::consume, 10},
    {"cancel", &Trial::cancel, 8},
    {"get", &Trial::get, 8},
    {"settle one", &Trial::settle_one, 16},
    {"settle most", &Trial::settle_most, 12},
    {"settle all", &Trial::settle_all, 5},
    {"commit", &Trial::commit, 6},
    {"roll back", &Trial::rollback, 2},
    {"recover", &Trial::recover, 2},
    {"close a channel", &Trial::close_channel, 6},
    {"share a prefetch", &Trial::share_prefetch, 3},
    {"resize consumers", &Trial::resize_consumers, 2},
    {"limit a socket", &Trial::limit_socket, 5},
    {"declare", &Trial::declare, 4},
    {"purge", &Trial::purge, 2},
    {"delete", &Trial::remove, 1},
    {"crash", &Trial::crash, 3},
    {"stop", &Trial::stop, 2},
});

constexpr auto kFailureActions = std::to_array<Action<FailureTrial>>({
    {"end a turn", &FailureTrial::end_turn, 40},
    {"move the disk", &FailureTrial::move_disk, 30},
    {"dispatch", &FailureTrial::dispatch, 6},
    {"run with a slow disk", &FailureTrial::run_with_slow_disk, 8},
    {"catch up", &FailureTrial::catch_up, 10},
    {"rest", &FailureTrial::rest, 6},
    {"publish", &FailureTrial::publish, 24},
    {"consume", &FailureTrial::consume, 14},
    {"cancel", &FailureTrial::cancel, 3},
    {"get", &FailureTrial::get, 5},
    {"collect dead letters", &FailureTrial::collect, 4},
    {"settle some", &FailureTrial::settle_some, 24},
    {"loop hot", &FailureTrial::loop_hot, 2},
    {"close a channel", &FailureTrial::close_channel, 6},
    {"limit a socket", &FailureTrial::limit_socket, 2},
    {"rebind", &FailureTrial::rebind, 5},
    {"declare", &FailureTrial::declare, 3},
    {"purge", &FailureTrial::purge, 2},
    {"delete", &FailureTrial::remove, 2},
    {"crash", &FailureTrial::crash, 3},
    {"stop", &FailureTrial::stop, 2},
});

template <typename Kind>
struct Step {
  const Action<Kind>* action = nullptr;
  unsigned seed = 0;

  friend std::ostream& operator<<(std::ostream& out, const Step& step) {
    return out << step.action->name << " (" << step.seed << ')';
  }
};

/// Each trial has a mix of its own, since some states are reached only while certain actions are
/// frequent and others never happen.
template <typename Kind>
rc::Gen<std::vector<Step<Kind>>> any_steps(std::span<const Action<Kind>> actions) {
  std::vector<const Action<Kind>*> weighted{actions.data()};
  for (const Action<Kind>& action : actions) {
    const std::size_t emphasis = *rc::gen::noShrink(rc::gen::element(0U, 1U, 1U, 4U));
    weighted.insert(weighted.end(), emphasis * action.weight, &action);
  }
  const auto step =
      rc::gen::construct<Step<Kind>>(rc::gen::elementOf(weighted), any_below(1'000'000));
  return rc::gen::scale(4, rc::gen::container<std::vector<Step<Kind>>>(rc::gen::noShrink(step)));
}

template <typename Kind>
void check_trials(int cases, std::span<const Action<Kind>> actions) {
  check_seeded(cases, [&] {
    Kind trial{*rc::gen::element<std::size_t>(64_MiB, 1_MiB, 300_KiB, 40_KiB, 1)};
    for (const Step<Kind>& step : *any_steps(actions))
      trial.perform(step.action->perform, step.seed);
    trial.perform(&Kind::drain, 0);
  });
}

TEST_CASE("the dispatcher keeps its promises through any requests, delays and restarts") {
  check_trials<Trial>(500, kActions);
}

TEST_CASE("no message is lost, doubled, early or stuck, whatever its queue and its failures") {
  check_trials<FailureTrial>(500, kFailureActions);
}

}  // namespace
}  // namespace ackmq::testing
