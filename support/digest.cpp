#include "support/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "support/invariant.h"

namespace ackmq {

std::string sha256(Bytes input) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  invariant(EVP_Digest(input.data(), input.size(), digest.data(), nullptr, EVP_sha256(), nullptr) ==
            1);
  return {digest.begin(), digest.end()};
}

}  // namespace ackmq
