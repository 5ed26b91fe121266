#include "support/random.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <vector>

#include "support/invariant.h"

namespace ackmq {
namespace {

std::vector<unsigned char> generate(std::size_t count) {
  std::vector<unsigned char> bytes(count);
  invariant(RAND_bytes(bytes.data(), static_cast<int>(count)) == 1);
  return bytes;
}

}  // namespace

std::string random_bytes(std::size_t count) { return {std::from_range, generate(count)}; }

std::string random_token() {
  constexpr int kBytes = 16;
  constexpr int kUnpaddedCharacters = 22;
  std::array<unsigned char, 32> base64{};
  EVP_EncodeBlock(base64.data(), generate(kBytes).data(), kBytes);
  std::string token(base64.begin(), base64.begin() + kUnpaddedCharacters);
  std::ranges::replace(token, '+', '-');
  std::ranges::replace(token, '/', '_');
  return token;
}

}  // namespace ackmq
