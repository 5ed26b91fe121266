#include "config/file.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <system_error>
#include <utility>

#include "config/names.h"
#include "support/text.h"

namespace ackmq::config {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kQuotingHint = "put quotes around a value that has punctuation";

[[noreturn]] void refuse(std::string_view path, int line, std::string_view cause) {
  throw Mistake{text("{}:{}: {}", path, line, cause)};
}

std::string contents_of(const std::string& path) {
  try {
    std::ifstream stream{path};
    if (!stream) throw std::system_error{errno, std::generic_category()};
    return {std::istreambuf_iterator{stream}, {}};
  } catch (const std::system_error& error) {
    throw Mistake{text("cannot read {}: {}", path, error.code().message())};
  }
}

/// yaml-cpp reports these as some other mistake, or silently joins lines, even to a comment.
void refuse_bad_spacing(std::string_view path, const std::string& contents) {
  std::istringstream lines{contents};
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    const std::size_t start = line.find_first_not_of(" \t\r");
    if (start != std::string::npos && line[start] != '#' && line.find('\t') < start) {
      refuse(path, number, "the line is indented with a tab, which YAML does not allow");
    }
    const std::size_t end = line.find_last_not_of("\r\0"sv);
    if (end != std::string::npos && line.find('\r') < end) {
      refuse(path, number, "a line ends with a lone CR; save the file with LF or CRLF");
    }
  }
}

/// Takes the parser's events, because its tree of nodes drops a second document without a word.
class Collector final : public YAML::EventHandler {
 public:
  explicit Collector(std::string_view path) : path_{path} {}

  [[nodiscard]] std::vector<Assignment> assignments() && { return std::move(assignments_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(started_, true)) fail(mark, "expected one YAML document, and more follows");
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {
    if (std::exchange(in_map_, true)) refuse_shape(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/,
                       YAML::anchor_t /*anchor*/, YAML::EmitterStyle::value /*style*/) override {
    refuse_shape(mark);
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    if (pending_ != nullptr) refuse_value("has no value");
    if (in_map_) refuse_shape(mark);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (pending_ == nullptr || !anchors_.contains(anchor)) refuse_shape(mark);
    take_value(anchors_.at(anchor));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (!in_map_) refuse_shape(mark);
    anchors_[anchor] = value;
    if (pending_ == nullptr) {
      take_key(mark, value);
    } else if (tag == "?" || tag == "!" || tag.starts_with("tag:yaml.org,")) {
      take_value(value);
    } else {
      refuse_value(text("starts with !; {}", kQuotingHint));
    }
  }
  void OnDocumentEnd() override {}
  void OnMapEnd() override {}
  void OnSequenceEnd() override {}

 private:
  void take_key(const YAML::Mark& mark, std::string_view key) {
    const auto setting = std::ranges::find(schema(), key, &Setting::key);
    if (setting == schema().end()) refuse_key(mark, key);
    const auto [first, is_new] = lines_.emplace(setting->key, mark.line + 1);
    if (!is_new) fail(mark, text("{} is repeated; line {} sets it too", key, first->second));
    pending_ = &*setting;
  }

  void take_value(const std::string& value) {
    // yaml-cpp lets an open quote run to the end of the file, whose last line break it keeps.
    if (value.ends_with(' ') || value.ends_with('\n')) {
      refuse_value("ends with a space or a line break; is a quote left open?");
    }
    assignments_.emplace_back(pending_, value,
                              text("{}:{}: {}", path_, lines_.at(pending_->key), pending_->key));
    pending_ = nullptr;
  }

  [[noreturn]] void refuse_key(const YAML::Mark& mark, std::string_view key) const {
    // What follows a mistyped separator is a value.
    const std::string_view word = key.substr(0, key.find_first_of(":= "));
    std::vector<std::string> known;
    for (const Setting& setting : schema()) known.emplace_back(setting.key);
    if (std::ranges::contains(known, word)) refuse_shape(mark);
    fail(mark, text("unknown key \"{}\"; the nearest is {}", word, nearest(word, known)));
  }

  [[noreturn]] void refuse_shape(const YAML::Mark& mark) const {
    if (pending_ != nullptr) refuse_value(text("takes no list or map; {}", kQuotingHint));
    fail(mark, "expected \"key: value\", with a space after the colon");
  }

  [[noreturn]] void refuse_value(std::string_view cause) const {
    refuse(path_, lines_.at(pending_->key), text("{} {}", pending_->key, cause));
  }

  [[noreturn]] void fail(const YAML::Mark& mark, std::string_view cause) const {
    refuse(path_, mark.line + 1, cause);
  }

  std::string_view path_;
  bool started_ = false;
  bool in_map_ = false;
  const Setting* pending_ = nullptr;  ///< Its key has been read, and its value comes next.
  std::map<std::string_view, int> lines_;
  std::map<YAML::anchor_t, std::string> anchors_;
  std::vector<Assignment> assignments_;
};

}  // namespace

std::vector<Assignment> read_file(const std::string& path) {
  const std::string contents = contents_of(path);
  refuse_bad_spacing(path, contents);

  std::istringstream stream{contents};
  Collector collector{path};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(collector)) {
    }
  } catch (const YAML::Exception& error) {
    // After a colon, the message quotes the file.
    refuse(path, error.mark.line + 1,
           text("not valid YAML ({}); write \"key: value\" lines with no indent, and {}",
                error.msg.substr(0, error.msg.find(':')), kQuotingHint));
  }
  return std::move(collector).assignments();
}

}  // namespace ackmq::config
