#include "dispatch/equivalence.h"

#include "protocol/error.h"

namespace ackmq::dispatch {
namespace {

using protocol::Field;

[[noreturn]] void throw_inequivalent(std::string_view resource, std::string_view name,
                                     std::string_view current, std::string_view received) {
  throw protocol::Error{protocol::ReplyCode::kPreconditionFailed,
                        "inequivalent arg '{}' for {}: received {} but current is {}",
                        name,
                        resource,
                        received,
                        current};
}

std::string describe(const std::optional<Field>& value, bool with_type) {
  if (!value) return "none";
  return with_type ? text("the value '{}' of type '{}'", value->describe(), value->type_name())
                   : text("'{}'", value->describe());
}

}  // namespace

void Equivalence::check_flag(std::string_view name, bool current, bool received) const {
  check_text(name, current ? "true" : "false", received ? "true" : "false");
}

void Equivalence::check_text(std::string_view name, std::string_view current,
                             std::string_view received) const {
  if (current == received) return;
  throw_inequivalent(resource, name, text("'{}'", current), text("'{}'", received));
}

void Equivalence::check_argument(std::string_view name, protocol::TableView current,
                                 protocol::TableView received) const {
  const std::optional<Field> ours = current.find(name);
  const std::optional<Field> theirs = received.find(name);
  if (ours.transform(&Field::canonical) == theirs.transform(&Field::canonical)) return;
  const bool with_type = !ours || !theirs;
  throw_inequivalent(resource, name, describe(ours, with_type), describe(theirs, with_type));
}

}  // namespace ackmq::dispatch
