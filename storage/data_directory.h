#pragma once

#include <filesystem>

#include "support/pinned.h"

namespace ackmq::storage {

inline constexpr int kFormatVersion = 1;

/// Holds a data directory for this process alone. One that another broker holds, or that has a
/// newer format, is refused with a StoreError and left untouched.
class DataDirectory : Pinned {
 public:
  explicit DataDirectory(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path store() const { return path_ / "store"; }

  /// True until `mark_created`. After that a missing store is an error, not a fresh start.
  [[nodiscard]] bool is_new() const { return is_new_; }
  void mark_created();

 private:
  /// Throws StoreError if `path` cannot be opened.
  class File : Pinned {
   public:
    File(const std::filesystem::path& path, int flags);
    ~File();
    [[nodiscard]] int descriptor() const { return descriptor_; }

   private:
    int descriptor_;
  };

  void check_format() const;
  void make_private() const;

  std::filesystem::path path_;
  File lock_;
  bool is_new_;
};

}  // namespace ackmq::storage
