#include "storage/log_check.h"

#include <rocksdb/env.h>
#include <rocksdb/file_checksum.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "storage/rocks.h"
#include "support/log.h"

namespace ackmq::storage {
namespace {

namespace fs = std::filesystem;

// RocksDB's db/log_format.h: a log is 32 KiB pages of fragments, each after a little-endian header
// of checksum (4 bytes), size (2) and type (1). A batch starts with its sequence number (8) and
// its count of changes (4).
constexpr std::size_t kPageBytes = 32_KiB;
constexpr std::size_t kHeaderBytes = 7;
constexpr std::size_t kBatchHeaderBytes = 12;
constexpr std::uint32_t kChecksumMask = 0xa282ead8;
enum class FragmentType : std::uint8_t { kFull = 1, kFirst, kMiddle, kLast };

template <typename Integer>
Integer load_little_endian(Bytes bytes, std::size_t at) {
  return std::byteswap(load_big_endian<Integer>(&bytes[at]));
}

std::uint32_t masked_crc32c(Bytes bytes) {
  const auto generator =
      rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  generator->Update(bytes.data(), bytes.size());
  generator->Finalize();
  return std::rotr(load_big_endian<std::uint32_t>(generator->GetChecksum().data()), 15) +
         kChecksumMask;
}

struct Fragment {
  FragmentType type;
  Bytes payload;

  [[nodiscard]] bool starts_batch() const { return type <= FragmentType::kFirst; }
  [[nodiscard]] bool ends_batch() const {
    return type == FragmentType::kFull || type == FragmentType::kLast;
  }
};

std::optional<Fragment> intact_fragment(Bytes log, std::size_t at) {
  const Bytes page = log.substr(at, kPageBytes - (at % kPageBytes));
  if (page.size() < kHeaderBytes) return std::nullopt;
  const std::size_t size = load_little_endian<std::uint16_t>(page, 4);
  const FragmentType type{static_cast<std::uint8_t>(page[6])};
  if (type < FragmentType::kFull || type > FragmentType::kLast ||
      size > page.size() - kHeaderBytes ||
      load_little_endian<std::uint32_t>(page, 0) != masked_crc32c(page.substr(6, size + 1))) {
    return std::nullopt;
  }
  return Fragment{.type = type, .payload = page.substr(kHeaderBytes, size)};
}

/// Reads the logs in order, as one stream of batches.
class LogChecker {
 public:
  void check_file(const fs::path& file) {
    std::string log;
    check(rocksdb::ReadFileToString(rocksdb::Env::Default(), file, &log));
    for (std::size_t at = 0; at < log.size();) {
      if (const std::size_t left = kPageBytes - (at % kPageBytes); left < kHeaderBytes) {
        at += left;
      } else if (const auto fragment = intact_fragment(log, at)) {
        if (fragment->starts_batch() == batch_header_.has_value()) note_fault(file, at);
        add(*fragment);
        at += kHeaderBytes + fragment->payload.size();
      } else {
        note_fault(file, at++);
      }
    }
    if (batch_header_) note_fault(file, log.size());
    if (std::exchange(file_has_fault_, false)) torn_logs_.insert(file);
  }

  [[nodiscard]] const TornLogs& torn_logs() const { return torn_logs_; }

  void report_torn_tail() const {
    if (!fault_) return;
    log::warning("{} ends in a torn write at byte {}, as a crash or power cut leaves; dropping it",
                 fault_->file.string(), fault_->offset);
  }

 private:
  struct Fault {
    fs::path file;
    std::size_t offset;
  };

  void note_fault(const fs::path& file, std::size_t offset) {
    if (!fault_) fault_ = {.file = file, .offset = offset};
    file_has_fault_ = true;
    batch_header_.reset();
  }

  void add(const Fragment& fragment) {
    if (fragment.starts_batch()) batch_header_.emplace();
    if (!batch_header_) return;
    *batch_header_ += fragment.payload.substr(0, kBatchHeaderBytes - batch_header_->size());
    const Bytes header = *batch_header_;
    if (header.size() == kBatchHeaderBytes) {
      const auto sequence = load_little_endian<std::uint64_t>(header, 0);
      // The torn batch itself, or the one that replaced it after a restart, has the next number.
      if (fault_ && sequence > next_sequence_) throw_damaged(*fault_);
      if (fragment.ends_batch() && sequence >= next_sequence_) {
        next_sequence_ = sequence + load_little_endian<std::uint32_t>(header, 8);
        fault_.reset();
      }
    }
    if (fragment.ends_batch()) batch_header_.reset();
  }

  [[noreturn]] static void throw_damaged(const Fault& fault) {
    throw StoreError{
        text("the log {} is damaged at byte {}, with intact data after it. Nothing was changed: "
             "starting would lose confirmed messages, so restore the data directory from a copy",
             fault.file.string(), fault.offset)};
  }

  std::optional<Fault> fault_;
  bool file_has_fault_ = false;
  TornLogs torn_logs_;
  std::optional<std::string> batch_header_;  ///< Set while within a batch.
  std::uint64_t next_sequence_ = 0;
};

}  // namespace

TornLogs check_logs(const fs::path& store) {
  if (!fs::exists(store)) return {};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator{store}) {
    if (entry.path().extension() == ".log") files.push_back(entry.path());
  }
  // The names are numbers, which outgrow their padding.
  std::ranges::sort(files, {}, [](const fs::path& file) {
    return std::pair{file.native().size(), file.native()};
  });
  LogChecker checker;
  for (const fs::path& file : files) checker.check_file(file);
  checker.report_torn_tail();
  return checker.torn_logs();
}

void remove_logs(const TornLogs& logs) {
  for (const fs::path& log : logs) {
    if (!fs::remove(log)) continue;
    std::unique_ptr<rocksdb::Directory> directory;
    check(rocksdb::Env::Default()->NewDirectory(log.parent_path(), &directory));
    check(directory->Fsync());
  }
}

}  // namespace ackmq::storage
