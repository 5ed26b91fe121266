#include "protocol/properties.h"

#include "protocol/codec.h"
#include "protocol/error.h"

namespace ackmq::protocol {
namespace {

/// Each property has a flag that says it is present, from the top bit down.
constexpr unsigned kFirstFlag = 0x8000;
constexpr unsigned kUnassignedFlags = 0x0003;

}  // namespace

[[gnu::flatten]] Properties Properties::decode(Bytes bytes) {
  Reader reader{bytes};
  const unsigned flags = reader.integer<std::uint16_t>();
  if ((flags & kUnassignedFlags) != 0) {
    throw Error{ReplyCode::kSyntaxError, "unknown property flags {:#06x}", flags};
  }
  Properties properties;
  Decoder decoder{reader};
  unsigned flag = kFirstFlag;
  const auto read = [&](auto& property) {
    if ((flags & flag) != 0) decoder(property.emplace());
    flag >>= 1U;
  };
  properties.fields([&](auto&... each) { (read(each), ...); });
  reader.expect_end();
  return properties;
}

std::string Properties::encode() const {
  return write_to_string([this](auto& sink) {
    fields([&sink](const auto&... each) {
      unsigned flags = 0;
      unsigned flag = kFirstFlag;
      ((flags |= each ? flag : 0, flag >>= 1U), ...);
      sink.integer(static_cast<std::uint16_t>(flags));
      ((each ? Encoder{sink}(*each) : void()), ...);
    });
  });
}

}  // namespace ackmq::protocol
