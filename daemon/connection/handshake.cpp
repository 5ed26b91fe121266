#include "connection/handshake.h"

#include "support/log.h"
#include "support/version.h"

namespace ackmq::connection {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method

namespace {

const Table& server_properties() {
  static const Table properties{{"capabilities", Table{{"publisher_confirms", true},
                                                       {"exchange_exchange_bindings", true},
                                                       {"basic.nack", true},
                                                       {"consumer_cancel_notify", true},
                                                       {"connection.blocked", true},
                                                       {"consumer_priorities", true},
                                                       {"authentication_failure_close", true},
                                                       {"per_consumer_qos", true},
                                                       {"direct_reply_to", true}}},
                                {"information", "Licensed under the Apache License 2.0"},
                                {"platform", "C++"},
                                {"product", "ackmq"},
                                {"version", version()}};
  return properties;
}

/// A client's 0 asks for no limit, which is more than we offered.
void check_negotiated(std::string_view name, std::uint32_t value, std::uint32_t min,
                      std::uint32_t max) {
  if (value >= min && value <= max) return;
  const bool too_low = value != 0 && value < min;
  throw Error{ReplyCode::kNotAllowed,
              "negotiated {} = {}{} is {} allowed value ({})",
              name,
              value,
              value == 0 ? " (no limit)" : "",
              too_low ? "lower than the minimum" : "higher than the maximum",
              too_low ? min : max};
}

}  // namespace

void Handshake::start() {
  link_->send(0, ConnectionStart{.version_major = 0,
                                 .version_minor = 9,
                                 .server_properties = server_properties().view(),
                                 .mechanisms = {access::kMechanisms},
                                 .locales = {"en_US"}});
}

void Handshake::on_method(MethodId method, Bytes arguments) {
  const bool starting = expected_ == ConnectionStartOk::kId;
  const bool tuning = expected_ == ConnectionTuneOk::kId;
  if (method != expected_) {
    const std::string_view later_state = tuning ? "tuning" : "opening";
    throw Error{ReplyCode::kChannelError, "unexpected method in connection state {}",
                starting ? "starting" : later_state};
  }
  if (starting) {
    on(decode<ConnectionStartOk>(arguments));
  } else if (tuning) {
    on(decode<ConnectionTuneOk>(arguments));
  } else {
    on(decode<ConnectionOpen>(arguments));
  }
}

void Handshake::on(const ConnectionStartOk& method) {
  const TableView capabilities = method.client_properties.table("capabilities");
  const access::Credentials credentials =
      access::parse_credentials(method.mechanism, method.response.bytes);
  if (const auto verdict =
          link_->broker->users().authenticate(credentials, link_->peer.is_loopback);
      !verdict) {
    if (!capabilities.flag("authentication_failure_close")) {
      throw SilentRefusal{ReplyCode::kAccessRefused, "{} login refused: {}", method.mechanism,
                          verdict.error()};
    }
    log::warning("{}: {} login refused: {}", link_->peer.address, method.mechanism,
                 verdict.error());
    throw Error{ReplyCode::kAccessRefused,
                "Login was refused using authentication mechanism {}. For details see the broker "
                "logfile.",
                method.mechanism};
  }
  Login& login = link_->login;
  login.user = credentials.user;
  login.wants_cancel = capabilities.flag("consumer_cancel_notify");
  login.wants_blocked = capabilities.flag("connection.blocked");
  login.is_py_amqp = method.client_properties.string("product") == "py-amqp";
  const BrokerOptions& options = link_->broker->options();
  link_->send(0,
              ConnectionTune{.channel_max = options.channel_max,
                             .frame_max = kLargestFrameMax,
                             .heartbeat = static_cast<std::uint16_t>(options.heartbeat.count())});
  expected_ = ConnectionTuneOk::kId;
}

void Handshake::on(const ConnectionTuneOk& method) {
  check_negotiated("frame_max", method.frame_max, kSmallestFrameMax, kLargestFrameMax);
  check_negotiated("channel_max", method.channel_max, 1, link_->broker->options().channel_max);
  link_->login.frame_max = method.frame_max;
  link_->login.channel_max = method.channel_max;
  link_->login.heartbeat = std::chrono::seconds{method.heartbeat};
  expected_ = ConnectionOpen::kId;
}

void Handshake::on(const ConnectionOpen& method) {
  link_->login.vhost = link_->broker->find_vhost(method.virtual_host);
  if (!done()) throw Error{ReplyCode::kNotAllowed, "vhost {} not found", method.virtual_host};
  log::debug("{}: user '{}' opened vhost '{}'", link_->peer.address, link_->login.user,
             method.virtual_host);
  link_->send(0, ConnectionOpenOk{});
}

}  // namespace ackmq::connection
