#pragma once

#include <rapidcheck.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <sstream>

namespace ackmq::testing {

/// Checks a RapidCheck property on the same `cases` every time. To explore, set something like
/// RC_PARAMS="seed=7 max_success=100000".
void check_seeded(int cases, auto property) {
  rc::detail::TestParams params{.seed = 1, .maxSuccess = cases};
  if (secure_getenv("RC_PARAMS") != nullptr) params = rc::detail::configuration().testParams;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO(report.str());
  CHECK(result.template is<rc::detail::SuccessResult>());
}

/// A number below `end`, whatever the size of the case.
inline rc::Gen<unsigned> any_below(unsigned end) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0U, end));
}

}  // namespace ackmq::testing
