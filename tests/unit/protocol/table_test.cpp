#include "protocol/table.h"

#include <array>
#include <catch2/catch.hpp>
#include <set>
#include <string>
#include <vector>

#include "verdict.h"

namespace ackmq::protocol {
namespace {

using namespace std::string_view_literals;

struct Sample {
  Bytes encoded;
  std::string_view type_name;
  std::string_view described;
};

constexpr auto kEveryType = std::to_array<Sample>({
    {"t\x01"sv, "bool", "true"},
    {"b\xff"sv, "byte", "-1"},
    {"B\xff"sv, "unsignedbyte", "255"},
    {"s\x80\0"sv, "short", "-32768"},
    {"u\x80\0"sv, "unsignedshort", "32768"},
    {"I\x80\0\0\0"sv, "signedint", "-2147483648"},
    {"i\x80\0\0\0"sv, "unsignedint", "2147483648"},
    {"l\x80\0\0\0\0\0\0\0"sv, "long", "-9223372036854775808"},
    {"L\0\0\0\x01\0\0\0\x02"sv, "long", "4294967298"},
    {"f\x3f\xc0\0\0"sv, "float", "1.5"},
    {"d\xc0\x02\0\0\0\0\0\0"sv, "double", "-2.25"},
    {"D\x02\0\0\x01\x3a"sv, "decimal", "decimal"},
    {"T\0\0\0\0\x65\0\0\0"sv, "timestamp", "timestamp"},
    {"V"sv, "void", "void"},
    {"S\0\0\0\x02hi"sv, "longstr", "hi"},
    {"x\0\0\0\x02\0\xff"sv, "binary", "binary"},
    {"A\0\0\0\x03t\x01V"sv, "array", "array"},
    {"F\0\0\0\x03\x01kV"sv, "table", "table"},
});

Field field(Bytes encoded) {
  Reader reader{encoded};
  const Field read = Field::read(reader);
  reader.expect_end();
  return read;
}

std::string entry(Bytes encoded_field) { return "\x01k" + std::string{encoded_field}; }

std::string container(char type, Bytes contents) {
  std::string encoded(1, type);
  append_big_endian(encoded, static_cast<std::uint32_t>(contents.size()));
  return encoded.append(contents);
}

std::string validated(Bytes table) {
  return verdict([&] { return TableView::validate(table); });
}

TEST_CASE("every field type is read with its own width and sign") {
  for (const Sample& sample : kEveryType) {
    CAPTURE(sample.encoded.front());
    CHECK(field(sample.encoded).type_name() == sample.type_name);
    CHECK(field(sample.encoded).describe() == sample.described);
  }
}

TEST_CASE("a table that is copied field by field keeps every type and the order") {
  std::string original;
  for (const Sample& sample : kEveryType) original += entry(sample.encoded);
  Table copy;
  for (const auto& [name, value] : TableView::validate(original)) copy.add(name, value);
  CHECK(copy.view().bytes() == original);
}

TEST_CASE("any other type letter is a syntax error") {
  std::set<char> known;
  for (const Sample& sample : kEveryType) known.insert(sample.encoded.front());
  for (int octet = 0; octet < 256; ++octet) {
    const auto letter = static_cast<char>(octet);
    if (known.contains(letter)) continue;
    CAPTURE(octet);
    CHECK(validated(entry(letter + std::string(8, '\0'))) == "SYNTAX_ERROR");
  }
}

TEST_CASE("a field that is cut at any byte is refused, at any depth") {
  for (const Sample& sample : kEveryType) {
    for (std::size_t size = 0; size < sample.encoded.size(); ++size) {
      CAPTURE(sample.encoded.front(), size);
      const Bytes cut = sample.encoded.substr(0, size);
      // The bytes that follow a container must not make up for what its last field lacks.
      const std::string next = entry("S\0\0\0\x04more"sv);
      CHECK(validated(entry(cut)) == "FRAME_ERROR");
      CHECK(validated(entry(container('F', entry(cut))) + next) == "FRAME_ERROR");
      if (size != 0) CHECK(validated(entry(container('A', cut)) + next) == "FRAME_ERROR");
    }
  }
}

TEST_CASE("a length beyond the bytes that arrived is refused") {
  CHECK(validated("\xffname") == "FRAME_ERROR");
  for (const char type : "SxAF"sv) {
    CHECK(validated(entry(type + std::string{"\xff\xff\xff\xffV"})) == "FRAME_ERROR");
  }
}

TEST_CASE("tables and arrays nest up to the limit and no deeper") {
  const Bytes types = GENERATE("F"sv, "A"sv, "AF"sv);
  const auto nested = [&](int depth) {
    std::string value = "V";
    for (std::size_t level = 1; std::cmp_less(level, depth); ++level) {
      const char type = types[level % types.size()];
      value = container(type, type == 'F' ? entry(value) : value);
    }
    return entry(value);
  };
  CHECK(validated(nested(kMaxNesting)) == "accepted");
  CHECK(validated(nested(kMaxNesting + 1)) == "SYNTAX_ERROR");
}

TEST_CASE("a literal table picks each field's type from its value") {
  const Table table{{"p", false}, {"q", -2}, {"r", "hi"}, {"s", Table{{"k", true}}}};
  CHECK(table.view().bytes() ==
        "\x01pt\0"
        "\x01ql\xff\xff\xff\xff\xff\xff\xff\xfe"
        "\x01rS\0\0\0\x02hi"
        "\x01sF\0\0\0\x04\x01kt\x01"sv);
}

TEST_CASE("a look-up finds the first field of a name, and only as its own kind") {
  const Table table{{"n", 1}, {"n", 2}, {"s", "1"}, {"f", true}, {"t", Table{{"inner", 3}}}};
  const TableView view = table.view();
  CHECK(view.integer("n") == 1);
  CHECK(view.string("s") == "1");
  CHECK(view.flag("f"));
  CHECK(view.table("t").integer("inner") == 3);

  CHECK_FALSE(view.find("inner").has_value());
  CHECK_FALSE(view.integer("s").has_value());
  CHECK_FALSE(view.string("n").has_value());
  CHECK_FALSE(view.flag("n"));
  CHECK(view.table("s").empty());
}

TEST_CASE("an array yields its fields in order") {
  const std::string encoded = container('A', "b\x07VS\0\0\0\x02hi"sv);
  std::vector<std::string> items;
  for (const Field& item : field(encoded).array().value()) items.push_back(item.describe());
  CHECK(items == std::vector<std::string>{"7", "void", "hi"});
}

TEST_CASE("equal values have one canonical form, whatever their width") {
  CHECK(field("b\xff").canonical() == field("I\xff\xff\xff\xff").canonical());
  CHECK(field("f\x3f\xc0\0\0"sv).canonical() == field("d\x3f\xf8\0\0\0\0\0\0"sv).canonical());
  CHECK(field("t\x01").canonical() == field("t\x02").canonical());
  CHECK(field("S\0\0\0\x01z"sv).canonical() == field("x\0\0\0\x01z"sv).canonical());
}

TEST_CASE("different values have different canonical forms") {
  std::set<std::string> forms;
  for (const Sample& sample : kEveryType) forms.insert(field(sample.encoded).canonical());
  CHECK(forms.size() == kEveryType.size());
  CHECK(field("b\x01").canonical() != field("t\x01").canonical());
}

}  // namespace
}  // namespace ackmq::protocol
