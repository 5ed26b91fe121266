#include "model.h"

#include <array>
#include <initializer_list>
#include <random>

#include "seeded.h"

namespace ackmq::testing {
namespace {

using namespace std::chrono_literals;

/// Makes each request of both the model and the dispatcher. An action rolls dice for its details,
/// so it makes sense in any state, and a failing run shrinks by dropping actions.
class Trial {
 public:
  explicit Trial(std::size_t cache_bytes) : cache_bytes_{cache_bytes}, real_{cache_bytes} {
    real_.on_confirm = [this](Number number) { model_.on_confirm(number); };
    add_queue(true);
    reopen();
  }

  void perform(void (Trial::*action)(), unsigned seed) {
    dice_.seed(seed);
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
  void move_disk() {
    if (!one_in(3)) real_.journal.write_batch();
    if (!one_in(3)) real_.journal.perform_read();
    if (!one_in(3)) real_.journal.report_commits();
    if (!one_in(3)) real_.journal.answer_read();
  }
  void run_with_slow_disk() {
    if (one_in(2)) {
      real_.journal.hold_commits();
    } else {
      real_.journal.hold_reads();
    }
    real_.run_for(one_of<Duration>({0ms, 100ms, 4s}));
    real_.journal.release_commits();
    real_.journal.release_reads();
  }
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
  std::string any_queue() {
    const Names names = model_.queue_names();
    return names[below(names.size())];
  }
  Model::Session& any_session() { return model_.sessions.at(below(model_.sessions.size())); }
  Outcome any_outcome() {
    return one_of({Outcome::kAck, Outcome::kAck, Outcome::kRequeue, Outcome::kReject});
  }
  std::string new_name(const std::string& kind) { return kind + std::to_string(++names_); }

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
  std::mt19937 dice_{0};  // NOLINT(bugprone-random-generator-seed): runs must repeat
  int names_ = 0;
};

struct Action {
  const char* name;
  void (Trial::*perform)();
  unsigned weight;
};

constexpr auto kActions = std::to_array<Action>({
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

struct Step {
  const Action* action = nullptr;
  unsigned seed = 0;

  friend std::ostream& operator<<(std::ostream& out, const Step& step) {
    return out << step.action->name << " (" << step.seed << ')';
  }
};

/// Each trial has a mix of its own, since some states are reached only while certain actions are
/// frequent and others never happen.
rc::Gen<std::vector<Step>> any_steps() {
  std::vector<const Action*> weighted{kActions.data()};
  for (const Action& action : kActions) {
    const std::size_t emphasis = *rc::gen::noShrink(rc::gen::element(0U, 1U, 1U, 4U));
    weighted.insert(weighted.end(), emphasis * action.weight, &action);
  }
  const auto step = rc::gen::construct<Step>(rc::gen::elementOf(weighted), any_below(1'000'000));
  return rc::gen::scale(4, rc::gen::container<std::vector<Step>>(rc::gen::noShrink(step)));
}

TEST_CASE("the dispatcher keeps its promises through any requests, delays and restarts") {
  check_seeded(500, [] {
    Trial trial{*rc::gen::element<std::size_t>(64_MiB, 1_MiB, 300_KiB, 40_KiB, 1)};
    for (const Step& step : *any_steps()) trial.perform(step.action->perform, step.seed);
    trial.perform(&Trial::drain, 0);
  });
}

}  // namespace
}  // namespace ackmq::testing
