#include "storage/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "storage/journal.h"
#include "support/log.h"

namespace ackmq::storage {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int error = errno) {
  throw StoreError{
      text("cannot {} {}: {}", action, path.string(), std::generic_category().message(error))};
}

fs::path created(fs::path path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("create the data directory", path, error.value());
  if (access(path.c_str(), R_OK | W_OK | X_OK) != 0) fail("write to the data directory", path);
  return path;
}

}  // namespace

DataDirectory::File::File(const fs::path& path, int flags)
    : descriptor_{open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR)} {  // NOLINT(*-vararg)
  if (descriptor_ < 0) fail("open", path);
}

DataDirectory::File::~File() { close(descriptor_); }

DataDirectory::DataDirectory(fs::path path)
    : path_{created(std::move(path))},
      lock_{path_, O_RDONLY | O_DIRECTORY},
      is_new_{!fs::exists(path_ / "format")} {
  // RocksDB has a lock too, but changes files before it tries it.
  if (flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail("lock the data directory", path_);
    throw StoreError{
        text("the data directory {} is locked: another broker is using it", path_.string())};
  }
  if (!is_new_) check_format();
  make_private();
}

void DataDirectory::check_format() const {
  const fs::path file = path_ / "format";
  int version = 0;
  if (!(std::ifstream{file} >> version) || version < 1) {
    throw StoreError{text("cannot read a format version from {}", file.string())};
  }
  if (version > kFormatVersion) {
    throw StoreError{
        text("the data directory {} has format version {}, and this ackmq reads up to "
             "{}: start a newer ackmq",
             path_.string(), version, kFormatVersion)};
  }
}

void DataDirectory::make_private() const {
  // A sticky directory, such as /tmp, is shared on purpose. Our files in it are private anyway.
  if ((fs::status(path_).permissions() & fs::perms::sticky_bit) != fs::perms::none) return;
  if (fchmod(lock_.descriptor(), S_IRWXU) != 0) {
    log::warning("cannot make the data directory {} private: {}", path_.string(),
                 std::generic_category().message(errno));
  }
}

void DataDirectory::mark_created() {
  const fs::path draft = path_ / "format.new";
  const std::string line = text("{}\n", kFormatVersion);
  const File file{draft, O_WRONLY | O_CREAT | O_TRUNC};
  if (write(file.descriptor(), line.data(), line.size()) != std::ssize(line) ||
      fsync(file.descriptor()) != 0 || rename(draft.c_str(), (path_ / "format").c_str()) != 0 ||
      fsync(lock_.descriptor()) != 0) {
    fail("write", draft);
  }
  is_new_ = false;
}

}  // namespace ackmq::storage
