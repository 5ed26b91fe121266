#pragma once

#include <string_view>

#include "protocol/table.h"

/// A redeclaration must agree with what exists. These throw RabbitMQ's PRECONDITION_FAILED if not.
namespace ackmq::dispatch {

struct Equivalence {
  std::string_view resource;  ///< Such as "queue 'orders' in vhost '/'".

  void check_flag(std::string_view name, bool current, bool received) const;
  void check_text(std::string_view name, std::string_view current, std::string_view received) const;
  void check_argument(std::string_view name, protocol::TableView current,
                      protocol::TableView received) const;
};

}  // namespace ackmq::dispatch
