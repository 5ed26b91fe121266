#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connection/link.h"
#include "protocol/properties.h"

namespace ackmq::connection {

/// A whole publish. The address borrows from the message.
struct Arrival {
  dispatch::Message message;
  std::string_view exchange;
  routing::Address address;
  bool mandatory = false;
};

/// Puts a message together from its method, header and body frames, and checks it. The body is
/// copied once, straight to where it will stay.
class Intake : Pinned {
 public:
  explicit Intake(Link& link) : link_{&link} {}
  ~Intake() { reset(); }

  /// A publish has begun, and needs more frames.
  [[nodiscard]] bool busy() const { return expecting_ != protocol::FrameType::kMethod; }

  void begin(const protocol::BasicPublish& method);
  /// Takes the next frame of a publish, and returns true if that completed it. The last may be
  /// offered again, to no effect. `reply_queue` is the channel's direct reply-to address, or empty.
  [[nodiscard]] bool add(const protocol::Frame& frame, std::string_view reply_queue);
  /// Valid from then until `reset`.
  [[nodiscard]] Arrival& arrival() { return arrival_; }
  void reset();

 private:
  void add_header(Bytes payload, std::string_view reply_queue);
  void add_body(Bytes payload);
  void check(const protocol::Properties& properties) const;
  void build(Bytes encoded, const protocol::Properties& properties, protocol::ArrayView bcc);

  Link* link_;
  protocol::FrameType expecting_ = protocol::FrameType::kMethod;
  std::string exchange_;
  std::string routing_key_;
  Arrival arrival_;
  std::size_t missing_bytes_ = 0;
  std::size_t held_bytes_ = 0;
};

}  // namespace ackmq::connection
