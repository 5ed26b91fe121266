#include "config/load.h"
#include "start.h"
#include "support/version.h"

namespace ackmq::config {
namespace {

using Catch::Contains;
using Catch::StartsWith;
using Lines = std::vector<std::string>;

TEST_CASE("a flag wins over a variable, a variable over the file, and the file over the default") {
  Start start;
  CHECK(start.settings().port == 5672);
  start.write("port: 1\nchannel_max: 7\n");
  CHECK(start.settings().port == 1);
  start.environment["ACKMQ_PORT"] = "2";
  CHECK(start.settings().port == 2);
  CHECK(start.settings({"--port", "3"}).port == 3);
  CHECK(start.settings({"--port", "3", "--port=4"}).port == 4);
  CHECK(start.settings({"--port", "3"}).channel_max == 7);
}

TEST_CASE("RabbitMQ's variables win over the file and lose to ours") {
  Start start;
  CHECK_FALSE(start.settings().default_user);
  start.write("default_user: file\ndefault_pass: file\ndefault_vhost: file\n");
  start.environment.insert({{"RABBITMQ_DEFAULT_USER", "ada"},
                            {"RABBITMQ_DEFAULT_PASS", "hunter2"},
                            {"RABBITMQ_DEFAULT_VHOST", "theirs"}});
  CHECK(start.settings().default_user == "ada");
  CHECK(start.settings().default_pass == "hunter2");
  CHECK(start.settings().default_vhost == "theirs");
  start.environment["ACKMQ_DEFAULT_VHOST"] = "ours";
  CHECK(start.settings().default_vhost == "ours");
}

TEST_CASE("the file that is read is the flag's, else the variable's, else the default one") {
  Start start;
  start.write("port: 1\nchannel_max: 7\n");
  start.environment["ACKMQ_CONFIG"] = start.write("port: 2\n", "variable.yaml");
  CHECK(start.settings().port == 2);
  CHECK(start.settings().channel_max == 2047);
  CHECK(start.settings({"--config", start.write("port: 3\n", "flag.yaml").c_str()}).port == 3);
  CHECK(start.run().warnings.empty());
}

TEST_CASE("an empty variable counts as unset") {
  Start start;
  start.write("port: 1\n");
  start.environment.insert({{"ACKMQ_PORT", ""}, {"ACKMQ_CONFIG", ""}, {"ACKMQ_PROT", ""}});
  CHECK(start.settings().port == 1);
  CHECK(start.run().warnings.empty());
}

TEST_CASE("the default data directory follows systemd, then the user") {
  Start start;
  CHECK(start.settings().data_dir == "/home/ada/.local/share/ackmq");
  start.environment["XDG_DATA_HOME"] = "/xdg";
  CHECK(start.settings().data_dir == "/xdg/ackmq");
  start.is_root = true;
  CHECK(start.settings().data_dir == "/var/lib/ackmq");
  start.environment["STATE_DIRECTORY"] = "/state";
  CHECK(start.settings().data_dir == "/state");
  start.write("data_dir: /file\n");
  CHECK(start.settings().data_dir == "/file");
}

TEST_CASE("a user with no home must name a data directory") {
  Start start;
  start.environment.clear();
  CHECK_THAT(start.refusal(), Contains("--data-dir"));
  CHECK(start.settings({"--data-dir", "here"}).data_dir == "here");
}

TEST_CASE("a bad flag or variable is named, with what is allowed") {
  Start start;
  CHECK(start.refusal({"--port", "0"}) == "--port=0: expected a number from 1 to 65535");
  CHECK(start.refusal({"--datadir=x"}) == "unknown flag --datadir; the nearest is --data-dir");
  CHECK(start.refusal({"serve"}) == "unexpected argument serve; see --help");
  CHECK(start.refusal({"--data-dir", "--port=1"}) == "--data-dir needs a value; see --help");
  CHECK_THAT(start.refusal({"--port"}), StartsWith("--port"));
  start.environment["ACKMQ_LOG_LEVEL"] = "loud";
  CHECK(start.refusal() == "ACKMQ_LOG_LEVEL=loud: expected debug, info, warning or error");
}

TEST_CASE("an unknown variable only warns, with the nearest name and without its value") {
  Start start;
  start.environment["ACKMQ_DEFAULT_PASSWORD"] = "hunter2";
  CHECK(start.settings().default_pass == "guest");
  CHECK(start.run().warnings == Lines{"ignoring unknown variable ACKMQ_DEFAULT_PASSWORD; "
                                      "the nearest is ACKMQ_DEFAULT_PASS"});
}

TEST_CASE("the port variable of a Kubernetes Service is ignored with a warning") {
  Start start;
  start.environment["ACKMQ_PORT"] = "tcp://192.0.2.1:1234";
  CHECK(start.settings().port == 5672);
  CHECK(start.run().warnings == Lines{"ignoring ACKMQ_PORT=tcp://192.0.2.1:1234, "
                                      "which Kubernetes sets for a Service named ackmq"});
}

TEST_CASE("a password is refused as a flag, and a refusal does not repeat it") {
  Start start;
  const auto points_to_the_variable = Contains("ACKMQ_DEFAULT_PASS");
  const auto repeats_it = Contains("hunter2");
  CHECK_THAT(start.refusal({"--default-pass", "hunter2"}), points_to_the_variable && !repeats_it);
  CHECK_THAT(start.refusal({"--default-pass=hunter2"}), points_to_the_variable && !repeats_it);
  start.environment["ACKMQ_DEFAULT_PASS"] = "hunter2\r";
  CHECK_THAT(start.refusal(), points_to_the_variable && !repeats_it);
}

TEST_CASE("help and the version are printed even when the file is broken") {
  Start start;
  start.write("[");
  start.environment["ACKMQ_DEFAULT_PASS"] = "hunter2";
  const auto printed = [&](const char* flag) {
    return std::get<Resolution::Printout>(start.run({flag}).outcome).text;
  };
  CHECK(printed("--version") == text("ackmq {}\n", version()));
  CHECK_THAT(printed("--help"), Contains("--max-message-size") && Contains("Default: 16MiB"));
  CHECK_THAT(printed("--help"), !Contains("--default-pass") && !Contains("hunter2"));
}

TEST_CASE("loading ends the process with 0 after the version and with 2 after a mistake") {
  const auto status = [](const char* flag) {
    const auto loaded = load(std::vector{"ackmq", flag}, {});
    return loaded ? -1 : loaded.error().status;
  };
  CHECK(status("--version") == 0);
  CHECK(status("--no-such-flag") == 2);
}

}  // namespace
}  // namespace ackmq::config
