#pragma once

#include "dispatch/committer.h"
#include "protocol/table.h"

namespace ackmq::routing {

using storage::ObjectId;

/// The durable definitions: users, vhosts, exchanges, queues and bindings. Each is a field table
/// with a "kind", under an id higher than that of anything it refers to.
class Catalog {
 public:
  explicit Catalog(dispatch::Committer& committer) : committer_{&committer} {}

  [[nodiscard]] ObjectId new_id() { return committer_->new_id(); }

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
};

}  // namespace ackmq::routing
