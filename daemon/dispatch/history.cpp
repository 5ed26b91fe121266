#include "dispatch/history.h"

#include <utility>

#include "protocol/reader.h"
#include "protocol/writer.h"

namespace ackmq::dispatch {

std::string_view name_of(Death death) {
  switch (death) {
    using enum Death;
      // clang-format off
    case kRejected: return "rejected";
    case kExpired: return "expired";
    case kMaxLength: return "maxlen";
    case kDeliveryLimit: return "delivery_limit";
    case kDue: return "due";
      // clang-format on
  }
  std::unreachable();
}

Ref<History> History::following(const History* history) {
  Ref<History> copy = make_ref<History>();
  if (history != nullptr) *copy = *history;
  return copy;
}

void History::remember(Failure failure) {
  if (latest.size() == kRemembered) latest.erase(latest.begin());
  latest.push_back(std::move(failure));
}

std::string History::encode() const {
  return protocol::write_to_string([this](auto& sink) {
    sink.integer(failures);
    sink.integer(death ? std::to_underlying(*death) : std::uint8_t{0});
    for (const Failure& failure : latest) {
      sink.integer(failure.at.time_since_epoch().count());
      sink.integer(std::to_underlying(failure.cause));
      sink.short_string(failure.consumer);
      sink.short_string(failure.channel);
    }
  });
}

std::uint64_t History::failures_in(Bytes bytes) {
  return bytes.empty() ? 0 : protocol::Reader{bytes}.integer<std::uint64_t>();
}

Ref<const History> History::decode(Bytes bytes) {
  protocol::Reader reader{bytes};
  const auto history = make_ref<History>();
  history->failures = reader.integer<std::uint64_t>();
  if (const auto death = reader.integer<std::uint8_t>(); death != 0) history->death = Death{death};
  while (!reader.rest().empty()) {
    history->latest.push_back({.at = Instant{Duration{reader.integer<std::int64_t>()}},
                               .cause = Outcome{reader.integer<std::uint8_t>()},
                               .consumer = std::string{reader.short_string()},
                               .channel = std::string{reader.short_string()}});
  }
  return history;
}

}  // namespace ackmq::dispatch
