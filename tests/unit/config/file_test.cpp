#include "start.h"

namespace ackmq::config {
namespace {

using Catch::Contains;
using Catch::StartsWith;

std::string refusal_of(std::string_view contents) {
  const Start start;
  start.write(contents);
  return start.refusal();
}

TEST_CASE("a file reads the same however it was saved") {
  const Start start;
  start.write(GENERATE(as<std::string_view>{}, "port: 1\ndefault_vhost: a\n",
                       "port: 1\r\ndefault_vhost: a\r\n", "\uFEFFport: 1\ndefault_vhost: a",
                       "---\n\t# why\nport:\t'1' # why\n\t\ndefault_vhost: \"a\"  \n...\n",
                       R"({"port": 1, "default_vhost": "a"})",
                       "port: 1\ndefault_user: &name a\ndefault_vhost: *name\n"));
  CHECK(start.settings().port == 1);
  CHECK(start.settings().default_vhost == "a");
}

TEST_CASE("a file with no settings leaves the defaults") {
  const Start start;
  start.write(GENERATE("", "\n", "# port: 1\n", "\uFEFF# port: 1\r\n", "---\n"));
  CHECK(start.settings().port == 5672);
}

TEST_CASE("an unknown key is named with its line and the nearest key") {
  CHECK(refusal_of("bind: '*'\r\n\r\nprot: 1\r\n") ==
        R"(ackmq.yaml:3: unknown key "prot"; the nearest is port)");
  CHECK_THAT(refusal_of("Data-Dir: x\n"), Contains("the nearest is data_dir"));
  CHECK_THAT(refusal_of("user: x\n"), Contains("the nearest is default_user"));
}

TEST_CASE("a bad value in the file stops the start even when a flag replaces it") {
  const Start start;
  start.write("# why\nport: 70000\n");
  CHECK(start.refusal({"--port=1"}) == "ackmq.yaml:2: port: expected a number from 1 to 65535");
}

TEST_CASE("a mistake in the file is reported with its line and its cause") {
  const auto [contents, reason] = GENERATE(table<std::string, std::string>({
      {"port: 1\n\tbind: localhost\n", "2: the line is indented with a tab"},
      {"port: 1\nbind: localhost\nport: 2\n", "3: port is repeated; line 1 sets it too"},
      {"# why\rport: 1\r", "1: a line ends with a lone CR"},
      {"- port: 1\n", "1: expected \"key: value\""},
      {"# why\nport = 1\n", "2: expected \"key: value\""},
      {"port:\nbind: localhost\n", "1: port has no value"},
      {"port:\n  - 1\n", "1: port takes no list or map"},
      {"port: 1\n---\nport: 2\n", "2: expected one YAML document"},
      {",\n", "1: expected one YAML document"},
      {"port: 1\nbind: *\n", "2: not valid YAML"},
      {"default_vhost: 'a\nport: 1\n", "1: default_vhost ends with a space or a line break"},
  }));
  CHECK_THAT(refusal_of(contents), StartsWith("ackmq.yaml:" + reason));
}

TEST_CASE("a mistake in the file does not reveal the password") {
  const std::string reason = refusal_of(
      GENERATE("default_pass:hunter2\n", "{default_pass:hunter2}\n", "default_pass=hunter2: x\n",
               "default_password: hunter2\n", "default_pass: *hunter2\n",
               "default_pass: !hunter2 x\n", "default_pass: \"\\Uhunter22\"\n",
               "port: 1\n  default_pass=hunter2\n", "default_pass: {hunter2}\n"));
  CHECK_THAT(reason, StartsWith("ackmq.yaml:1: ") && !Contains("hunter2"));
}

TEST_CASE("a named file that cannot be read stops the start with the cause") {
  Start start;
  start.environment["ACKMQ_CONFIG"] = start.directory + "/other.yaml";
  CHECK(start.refusal() == "cannot read other.yaml: No such file or directory");
  std::filesystem::create_directory(start.directory + "/other.yaml");
  CHECK(start.refusal() == "cannot read other.yaml: Is a directory");
}

}  // namespace
}  // namespace ackmq::config
