#pragma once

#include <memory>

#include "dispatch/committer.h"
#include "protocol/error.h"
#include "protocol/table.h"

namespace ackmq::routing {

using storage::ObjectId;

/// The durable definitions: users, vhosts, exchanges, queues and bindings. Each is a field table
/// with a "kind", under an id higher than that of anything it refers to.
/// It also counts the memory that definitions take, durable or not.
class Catalog : Pinned {
  struct Refund {
    std::size_t bytes;
    void operator()(Catalog* catalog) const { catalog->memory_bytes_ -= bytes; }
  };

 public:
  static constexpr std::size_t kMostMemoryBytes = 1024_MiB;

  /// Counts for as long as it exists.
  using Charge = std::unique_ptr<Catalog, Refund>;

  explicit Catalog(dispatch::Committer& committer) : committer_{&committer} {}

  [[nodiscard]] ObjectId new_id() { return committer_->new_id(); }

  [[nodiscard]] Charge charge(std::size_t bytes) {
    memory_bytes_ += bytes;
    return Charge{this, Refund{bytes}};
  }
  /// Throws PRECONDITION_FAILED if there is no room for another definition.
  void check_room() const {
    if (memory_bytes_ < kMostMemoryBytes) return;
    throw protocol::Error{protocol::ReplyCode::kPreconditionFailed,
                          "queues, exchanges and bindings have reached their limit of {} MiB",
                          kMostMemoryBytes / 1_MiB};
  }

  void put(ObjectId id, const protocol::Table& definition) {
    add(storage::PutDefinition{.id = id, .bytes = std::string{definition.view().bytes()}});
  }
  void erase(ObjectId id) { add(storage::EraseDefinition{id}); }

  /// Until this commits, a crash could undo something that a declare has found to exist.
  [[nodiscard]] storage::Position changed_at() const { return changed_at_; }

 private:
  void add(auto change) {
    committer_->batch().changes.emplace_back(std::move(change));
    changed_at_ = committer_->open_position();
  }

  dispatch::Committer* committer_;
  storage::Position changed_at_{};
  std::size_t memory_bytes_ = 0;
};

}  // namespace ackmq::routing
