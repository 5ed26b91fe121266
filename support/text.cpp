#include "support/text.h"

namespace ackmq {

std::string vtext(std::string_view format, std::format_args args) {
  return std::vformat(format, args);
}

}  // namespace ackmq
