#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fixture.h"

namespace ackmq::testing {

/// What the dispatcher promises, with no blocks, paging or marks. It is told each request before
/// the dispatcher is, and judges each delivery and confirm as it happens.
class Model {
 public:
  /// One queue's copy of a message.
  struct Copy {
    bool durable = false;
    bool transactional = false;
    Position published_in{};
    std::optional<Position> settled_in;
    bool acked = false;
    bool delivered = false;
    bool crashed = false;  ///< So it may be flagged though it was never delivered.
  };

  struct Queue {
    bool durable = false;
    Position declared_in{};
    std::optional<Position> deleted_in;
    std::map<Number, Copy> copies;
    std::set<Number> ready;
  };

  struct Consumer : ConsumerOptions {
    std::string queue;
    std::size_t unacked = 0;
  };

  struct Unacked {
    std::string queue;
    Number message;
    std::string consumer;
    std::optional<Outcome> staged;
  };

  struct Session {
    Channel* channel = nullptr;
    std::map<std::string, Consumer> consumers;
    std::map<Tag, Unacked> unacked;
    std::size_t unacked_by_consumers = 0;
    std::uint32_t shared_prefetch = 0;
    Tag last_tag = 0;
    bool throttled = false;  ///< Its consumers may be in a valve's line, and so count as busy.
  };

  explicit Model(const MemoryJournal& journal) : journal_{&journal} {}

  /// The first promise that was broken, or empty.
  const std::string& broken() const { return broken_; }
  bool expect(bool holds, const char* promise) {
    if (!holds && broken_.empty()) broken_ = promise;
    return holds;
  }

  Names queue_names() const {
    Names names;
    for (const auto& [name, queue] : queues_) {
      if (!queue.deleted_in) names.push_back(name);
    }
    return names;
  }
  std::size_t ready(const std::string& name) const { return queues_.at(name).ready.size(); }

  void declare(const std::string& name, bool durable) {
    queues_[name] = {.durable = durable, .declared_in = open_batch()};
  }

  void publish(const Names& names, const Publish& how, Number first) {
    for (Number number = first; number < first + how.count; ++number) {
      if (how.confirmed) unconfirmed_[number] = names;
      for (const std::string& name : names) {
        Queue& queue = queues_.at(name);
        queue.copies[number] = {.durable = queue.durable && how.persistent,
                                .transactional = how.transactional,
                                .published_in = open_batch()};
        queue.ready.insert(queue.ready.end(), number);
        note_change(queue.copies[number]);
      }
    }
  }

  void purge(const std::string& name) {
    Queue& queue = queues_.at(name);
    for (const Number number : std::exchange(queue.ready, {})) discard(queue.copies.at(number));
  }

  void remove(const std::string& name) {
    purge(name);
    queues_.at(name).deleted_in = open_batch();
    for (Session& session : sessions) {
      std::erase_if(session.consumers, [&](const auto& each) { return each.second.queue == name; });
    }
  }

  /// False if the tag is unknown.
  bool settle(Session& session, Tag tag, bool multiple, Outcome outcome) {
    const bool all = multiple && tag == 0;
    const auto named = session.unacked.find(tag);
    if (!all && (named == session.unacked.end() || named->second.staged)) return false;
    const auto end = all ? session.unacked.end() : std::next(named);
    for (auto each = multiple ? session.unacked.begin() : named; each != end;) {
      if (!session.channel->transactional) {
        finish(session, each++, outcome);
        continue;
      }
      each->second.staged = each->second.staged.value_or(outcome);
      ++each;
    }
    return true;
  }

  void commit(Session& session) {
    for (auto next = session.unacked.begin(); next != session.unacked.end();) {
      const auto each = next++;
      if (each->second.staged) finish(session, each, *each->second.staged);
    }
  }

  static void rollback(Session& session) {
    for (auto& [tag, unacked] : session.unacked) unacked.staged.reset();
  }

  void recover(Session& session) {
    for (auto next = session.unacked.begin(); next != session.unacked.end();) {
      const auto each = next++;
      if (!each->second.staged) finish(session, each, Outcome::kRequeue);
    }
  }

  void close(Session& session) {
    rollback(session);
    recover(session);
    session = {};
  }

  /// What is left is exactly what was so when the batch at `found` was sealed.
  void restart(Position found, bool crashed) {
    const auto happened = [&](std::optional<Position> batch) { return batch && *batch <= found; };
    std::erase_if(queues_, [&](const auto& entry) {
      const Queue& queue = entry.second;
      return !queue.durable || !happened(queue.declared_in) || happened(queue.deleted_in);
    });
    for (auto& [name, queue] : queues_) {
      std::erase_if(queue.copies, [&](const auto& entry) {
        const Copy& copy = entry.second;
        return !copy.durable || !happened(copy.published_in) || happened(copy.settled_in);
      });
      queue.deleted_in.reset();
      queue.ready.clear();
      for (auto& [number, copy] : queue.copies) {
        copy.settled_in.reset();
        copy.crashed = copy.crashed || crashed;
        queue.ready.insert(queue.ready.end(), number);
      }
    }
    sessions = {};
    unconfirmed_.clear();
    last_change_in_ = found;
  }

  void on_delivery(Session& session, const Received& delivery) {
    Queue& queue = queues_.at(delivery.queue);
    if (!expect(queue.ready.contains(delivery.message), "only a ready message is delivered"))
      return;
    expect(*queue.ready.begin() == delivery.message, "messages are delivered in order");
    expect(delivery.tag == ++session.last_tag, "tags rise by one");
    queue.ready.erase(delivery.message);

    Copy& copy = queue.copies.at(delivery.message);
    expect(delivery.redelivered || !copy.delivered, "redelivered is never missing");
    expect(!delivery.redelivered || copy.delivered || copy.crashed, "redelivered is exact");
    expect(!copy.durable || !copy.transactional || committed(copy.published_in),
           "a transaction is hidden until it is synced");
    copy.delivered = true;

    if (!delivery.consumer.empty()) on_consumed(session, delivery);
    if (delivery.auto_ack) {
      copy.acked = true;
      discard(copy);
    } else {
      session.unacked[delivery.tag] = {
          .queue = delivery.queue, .message = delivery.message, .consumer = delivery.consumer};
    }
  }

  void on_confirm(Number number) {
    const auto publish = unconfirmed_.extract(number);
    if (!expect(!publish.empty(), "a publish is confirmed once")) return;
    for (const std::string& name : publish.mapped()) {
      const Copy& copy = queues_.at(name).copies.at(number);
      expect(!copy.durable || copy.acked || committed(copy.published_in),
             "a confirm waits for the commit, or for every ack");
    }
  }

  /// What must hold once the disk has caught up and every delay has passed.
  void expect_rest() {
    expect(unconfirmed_.empty(), "every publish is confirmed in the end");
    expect(committed(last_change_in_), "every change reaches the disk by itself");
    for (const Session& session : sessions) {
      expect(!session.channel->awaits_get(), "a get is answered in the end");
      for (const auto& [tag, consumer] : session.consumers) {
        expect(ready(consumer.queue) == 0 || !has_room(session, consumer),
               "no message waits while a consumer has room");
      }
    }
  }

  std::array<Session, 3> sessions;

 private:
  Position open_batch() const { return next(journal_->submitted()); }
  bool committed(Position batch) const { return batch <= journal_->reported(); }

  static bool has_room(const Session& session, const Consumer& consumer) {
    return (consumer.prefetch == 0 || consumer.unacked < consumer.prefetch) &&
           (session.shared_prefetch == 0 ||
            session.unacked_by_consumers < session.shared_prefetch) &&
           session.channel->socket_has_room();
  }

  void on_consumed(Session& session, const Received& delivery) {
    const auto found = session.consumers.find(delivery.consumer);
    if (!expect(found != session.consumers.end(), "a cancelled consumer gets nothing")) return;
    Consumer& consumer = found->second;
    expect(has_room(session, consumer), "prefetch and a shut socket are respected");
    for (const Session& other : sessions) {
      for (const auto& [tag, rival] : other.consumers) {
        expect(rival.priority <= consumer.priority || rival.queue != consumer.queue ||
                   other.throttled || !has_room(other, rival),
               "a higher priority is served first");
      }
    }
    if (delivery.auto_ack) return;
    ++consumer.unacked;
    ++session.unacked_by_consumers;
  }

  void finish(Session& session, std::map<Tag, Unacked>::iterator entry, Outcome outcome) {
    const Unacked unacked = std::move(session.unacked.extract(entry).mapped());
    if (!unacked.consumer.empty()) --session.unacked_by_consumers;
    const auto consumer = session.consumers.find(unacked.consumer);
    if (consumer != session.consumers.end()) --consumer->second.unacked;
    Queue& queue = queues_.at(unacked.queue);
    if (queue.deleted_in) return;
    if (outcome == Outcome::kRequeue) {
      queue.ready.insert(unacked.message);
      return;
    }
    Copy& copy = queue.copies.at(unacked.message);
    copy.acked = outcome == Outcome::kAck && !unacked.staged;
    discard(copy);
  }

  void discard(Copy& copy) {
    copy.settled_in = open_batch();
    note_change(copy);
  }

  void note_change(const Copy& copy) {
    if (copy.durable) last_change_in_ = open_batch();
  }

  const MemoryJournal* journal_;
  std::map<std::string, Queue> queues_;  ///< Deleted ones too, since a crash may bring them back.
  std::map<Number, Names> unconfirmed_;
  Position last_change_in_{};
  std::string broken_;
};

}  // namespace ackmq::testing
