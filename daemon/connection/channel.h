#pragma once

#include <cstdint>

#include "connection/intake.h"
#include "connection/publisher.h"
#include "connection/subscriber.h"
#include "connection/topology.h"
#include "protocol/error.h"

namespace ackmq::connection {

/// A settlement named a tag that its channel does not hold.
class UnknownDeliveryTag : public protocol::Error {
 public:
  explicit UnknownDeliveryTag(dispatch::DeliveryTag unknown)
      : Error{protocol::ReplyCode::kPreconditionFailed, "unknown delivery tag {}",
              std::to_underlying(unknown)},
        tag{unknown} {}

  dispatch::DeliveryTag tag;
};

/// One open channel: frames in, frames out. A peer's mistake throws protocol::Error, after which
/// the channel must be destroyed. Destroying it requeues whatever it holds.
class Channel : Pinned {
 public:
  Channel(Link& link, ChannelNumber number)
      : link_{&link},
        number_{number},
        intake_{link},
        publisher_{link, number},
        subscriber_{link, number},
        topology_{link, number} {}
  ~Channel() { subscriber_.close(); }

  [[nodiscard]] ChannelNumber number() const { return number_; }
  [[nodiscard]] const dispatch::Session& session() { return subscriber_.session(); }

  /// A publish has begun, and the next frame must go to `on_content`.
  [[nodiscard]] bool awaits_content() const { return intake_.busy(); }
  /// These two return false if the frame must be offered again once the journal has made progress.
  [[nodiscard]] bool on_content(const protocol::Frame& frame);
  [[nodiscard]] bool on_method(protocol::MethodId method, Bytes arguments);

 private:
  [[nodiscard]] bool on_request(protocol::MethodId method, Bytes arguments);
  void settle(std::uint64_t tag, bool multiple, dispatch::Outcome outcome);
  void check_transactional() const;

  Link* link_;
  ChannelNumber number_;
  Intake intake_;
  Publisher publisher_;
  Subscriber subscriber_;
  Topology topology_;
};

}  // namespace ackmq::connection
