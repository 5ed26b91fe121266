#include "protocol/table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "protocol/error.h"
#include "protocol/writer.h"

namespace ackmq::protocol {
namespace {

using enum FieldType;

constexpr std::size_t kLengthPrefixed = SIZE_MAX;
/// Room for a table that is being built, so that most never grow.
constexpr std::size_t kTypicalBytes = 480;

struct TypeInfo {
  FieldType type;
  std::size_t size;
  std::string_view name;
};

constexpr auto kTypes = std::to_array<TypeInfo>({
    {kString, kLengthPrefixed, "longstr"},
    {kInt32, 4, "signedint"},
    {kInt64, 8, "long"},
    {kBool, 1, "bool"},
    {kTable, kLengthPrefixed, "table"},
    {kArray, kLengthPrefixed, "array"},
    {kTimestamp, 8, "timestamp"},
    {kVoid, 0, "void"},
    {kDouble, 8, "double"},
    {kFloat, 4, "float"},
    {kByteArray, kLengthPrefixed, "binary"},
    {kInt8, 1, "byte"},
    {kUint8, 1, "unsignedbyte"},
    {kInt16, 2, "short"},
    {kUint16, 2, "unsignedshort"},
    {kUint32, 4, "unsignedint"},
    {kSpecInt64, 8, "long"},
    {kDecimal, 5, "decimal"},
});

constexpr auto kTypesByLetter = [] {
  std::array<const TypeInfo*, 256> by_letter{};
  for (const TypeInfo& info : kTypes) by_letter.at(static_cast<unsigned char>(info.type)) = &info;
  return by_letter;
}();

[[noreturn, gnu::cold, gnu::noinline]] void throw_unknown(unsigned char letter) {
  throw Error{ReplyCode::kSyntaxError, "unknown field type {}", letter};
}

const TypeInfo& info_of(FieldType type) {
  const auto letter = static_cast<unsigned char>(type);
  if (kTypesByLetter[letter] == nullptr) throw_unknown(letter);
  return *kTypesByLetter[letter];
}

void append_field(std::string& to, const Field& field) {
  to += std::to_underlying(field.type);
  if (info_of(field.type).size == kLengthPrefixed) {
    append_big_endian(to, static_cast<std::uint32_t>(field.payload.size()));
  }
  to += field.payload;
}

void validate_nested(const Field& field, int depth) {  // NOLINT(misc-no-recursion): bounded
  if (field.type != kTable && field.type != kArray) return;
  if (depth > kMaxNesting) {
    throw Error{ReplyCode::kSyntaxError, "tables and arrays are nested more than {} deep",
                kMaxNesting};
  }
  Reader reader{field.payload};
  while (!reader.rest().empty()) {
    if (field.type == kTable) reader.short_string();
    validate_nested(Field::read(reader), depth + 1);
  }
}

}  // namespace

[[gnu::flatten]] Field Field::read(Reader& reader) {
  const FieldType type{reader.integer<char>()};
  const std::size_t size = info_of(type).size;
  return {.type = type,
          .payload = size == kLengthPrefixed ? reader.long_string() : reader.bytes(size)};
}

std::optional<bool> Field::boolean() const {
  if (type != kBool) return std::nullopt;
  return payload.front() != 0;
}

std::optional<std::int64_t> Field::integer() const {
  Reader reader{payload};
  switch (type) {
      // clang-format off
    case kInt8: return reader.integer<std::int8_t>();
    case kUint8: return reader.integer<std::uint8_t>();
    case kInt16: return reader.integer<std::int16_t>();
    case kUint16: return reader.integer<std::uint16_t>();
    case kInt32: return reader.integer<std::int32_t>();
    case kUint32: return reader.integer<std::uint32_t>();
    case kInt64:
    case kSpecInt64: return reader.integer<std::int64_t>();
    default: return std::nullopt;
      // clang-format on
  }
}

std::optional<double> Field::real() const {
  if (type == kFloat) return std::bit_cast<float>(Reader{payload}.integer<std::uint32_t>());
  if (type == kDouble) return std::bit_cast<double>(Reader{payload}.integer<std::uint64_t>());
  return std::nullopt;
}

std::optional<double> Field::number() const {
  if (const auto whole = integer()) return static_cast<double>(*whole);
  return real();
}

std::optional<std::string_view> Field::string() const {
  return type == kString ? std::optional{payload} : std::nullopt;
}

std::optional<ArrayView> Field::array() const {
  return type == kArray ? std::optional{ArrayView{payload}} : std::nullopt;
}

std::optional<TableView> Field::table() const {
  return type == kTable ? std::optional{TableView{payload}} : std::nullopt;
}

std::string Field::canonical() const {
  if (const auto whole = integer()) return text("l{}", *whole);
  if (const auto fraction = real()) return text("d{}", *fraction);
  if (const auto flag = boolean()) return *flag ? "t1" : "t0";
  return std::to_underlying(type == kByteArray ? kString : type) + std::string{payload};
}

std::string_view Field::type_name() const { return info_of(type).name; }

std::string Field::describe() const {
  if (const auto whole = integer()) return text("{}", *whole);
  if (const auto fraction = real()) return text("{}", *fraction);
  if (const auto flag = boolean()) return text("{}", *flag);
  return std::string{string().value_or(type_name())};
}

Entry Entry::read(Reader& reader) {
  return {.name = reader.short_string(), .value = Field::read(reader)};
}

TableView TableView::validate(Bytes bytes) {
  validate_nested({.type = kTable, .payload = bytes}, 1);
  return TableView{bytes};
}

std::optional<Field> TableView::find(std::string_view name) const {
  const auto found = std::ranges::find(*this, name, &Entry::name);
  if (found == end()) return std::nullopt;
  return (*found).value;
}

std::optional<std::string_view> TableView::string(std::string_view name) const {
  return find(name).and_then(&Field::string);
}

std::optional<std::int64_t> TableView::integer(std::string_view name) const {
  return find(name).and_then(&Field::integer);
}

bool TableView::flag(std::string_view name) const {
  return find(name).and_then(&Field::boolean).value_or(false);
}

TableView TableView::table(std::string_view name) const {
  return find(name).and_then(&Field::table).value_or(TableView{});
}

ArrayView TableView::array(std::string_view name) const {
  return find(name).and_then(&Field::array).value_or(ArrayView{});
}

Value::Value(const Table& table) : Value{table.view()} {}

Value::Value(const Array& array) : field_{.type = kArray, .payload = array.view().bytes()} {}

void Array::add(const Value& value) { append_field(bytes_, value.field()); }

Table::Table(std::initializer_list<std::pair<std::string_view, Value>> entries) {
  for (const auto& [name, value] : entries) add(name, value);
}

Table Table::without(TableView table, std::string_view name) {
  Table rest;
  for (const Entry& entry : table) {
    if (entry.name != name) rest.add(entry.name, entry.value);
  }
  return rest;
}

void Table::add(std::string_view name, const Value& value) {
  invariant(name.size() <= kShortStringMax);
  if (bytes_.empty()) bytes_.reserve(kTypicalBytes);
  bytes_ += static_cast<char>(name.size());
  bytes_ += name;
  append_field(bytes_, value.field());
}

}  // namespace ackmq::protocol
