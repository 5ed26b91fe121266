#include "connection/broker.h"

#include "support/log.h"

namespace ackmq::connection {

Broker::Broker(storage::Journal& journal, const storage::Recovered& recovered,
               BrokerOptions options, Instant now)
    : options_{std::move(options)},
      engine_{journal, recovered, options_.cache_bytes},
      catalog_{engine_.committer()} {
  engine_.set_time(now);
  for (const auto& [id, bytes] : recovered.definitions) {
    restore(id, protocol::TableView::validate(bytes));
  }
  if (recovered.position != storage::Position{}) return;
  const auto user = access::User::with_password(options_.first_user.value_or("guest"),
                                                options_.first_password, !options_.first_user);
  define(user.definition());
  define({{"kind", "vhost"}, {"name", options_.first_vhost}});
  log::info("new store: made the vhost '{}' and the user '{}'", options_.first_vhost, user.name);
}

void Broker::define(const protocol::Table& definition) {
  const storage::ObjectId id = catalog_.new_id();
  catalog_.put(id, definition);
  restore(id, definition.view());
}

void Broker::restore(storage::ObjectId id, protocol::TableView definition) {
  const auto kind = definition.string("kind");
  if (kind == "user") {
    users_.add(access::User::from_definition(definition));
  } else if (kind == "vhost") {
    const std::string name{definition.string("name").value_or("")};
    vhosts_.emplace(name, std::make_unique<routing::VirtualHost>(engine_, catalog_, name));
  } else if (auto* vhost = find_vhost(definition.string("vhost").value_or(""))) {
    vhost->restore(id, definition);
  } else {
    throw storage::StoreError{"the store holds a definition that belongs to no vhost"};
  }
}

routing::VirtualHost* Broker::find_vhost(std::string_view name) {
  const auto found = vhosts_.find(name);
  return found == vhosts_.end() ? nullptr : found->second.get();
}

}  // namespace ackmq::connection
