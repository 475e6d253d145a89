#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

#include <slabkit/experiments/keys/key_file.hpp>
#include <slabkit/experiments/keys/text_keys.hpp>

namespace slabkit::experiments {
namespace {

static_assert(std::endian::native == std::endian::little, "SOSD files are little-endian");

std::string read_bytes(const std::string& path) {
  if (std::filesystem::is_directory(path)) throw std::runtime_error("it is a folder");
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(std::generic_category().message(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void refuse_other_formats(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, const char*>, 4> advice{{
      {"PK\3\4"sv, "it is a zip archive or a workbook; unpack it, or save the sheet as CSV"},
      {"\x1F\x8B\x08"sv, "it is compressed with gzip; unpack it"},
      {"\x28\xB5\x2F\xFD"sv, "it is compressed with zstd; unpack it"},
      {"\x93NUMPY"sv, "it is a NumPy array; save it with numpy.savetxt"},
  }};
  for (const auto& [magic, message] : advice) {
    if (bytes.starts_with(magic)) throw std::runtime_error(message);
  }
}

/// What Excel saves as "Unicode text", and Windows PowerShell writes. An SOSD count can start with the same two bytes,
/// but it ends in two zero bytes, and no character is both.
bool is_utf16(std::string_view bytes) {
  using namespace std::string_view_literals;
  return (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) && bytes.size() >= 8 &&
         bytes.substr(6, 2) != "\0\0"sv;
}

std::string utf8_from_utf16(std::string_view bytes) try {
  if (bytes.size() % 2 != 0) throw std::runtime_error("truncated: UTF-16 text has an even number of bytes");
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), bytes.size());
  if (bytes.starts_with("\xFE")) {
    for (char16_t& unit : units) unit = std::rotl<std::uint16_t>(unit, 8);
  }
  return std::filesystem::path(units).string();  // The one converter in the standard library that is not deprecated.
} catch (const std::filesystem::filesystem_error&) {
  throw std::runtime_error("it is not valid UTF-16; save it as UTF-8");
}

template <class Key>
key_file copy_keys(std::string_view bytes) {
  std::vector<Key> keys(bytes.size() / sizeof(Key));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(keys.data()));
  return {.keys = std::move(keys)};
}

/// The header does not give the keys' width. The file's length does, and SOSD's names end with it.
key_file read_sosd(std::string_view bytes, const key_source& source) {
  std::uint64_t count = 0;
  if (bytes.size() < sizeof(count)) throw std::runtime_error("truncated: an SOSD file starts with an 8-byte count");
  std::memcpy(&count, bytes.data(), sizeof(count));
  const std::string_view body = bytes.substr(sizeof(count));
  const auto holds = [&](std::size_t width) { return body.size() % width == 0 && body.size() / width == count; };
  const bool named_wide = std::filesystem::path(source.path).stem().string().ends_with("uint64");

  if (!holds(8) && (named_wide || !holds(4))) {
    refuse_other_formats(bytes);
    throw std::runtime_error(
        std::format("truncated, or not SOSD: the header counts {} keys of {} bytes each, but {} bytes follow it", count,
                    named_wide ? "8" : "4 or 8", body.size()));
  }
  if (!source.column.empty()) throw std::runtime_error("an SOSD file has no columns; leave out --column");
  return holds(8) ? copy_keys<std::uint64_t>(body) : copy_keys<std::uint32_t>(body);
}

template <class Key>
std::size_t drop_repeats(std::vector<Key>& keys) {
  std::sort(keys.begin(), keys.end());
  const std::size_t before = keys.size();
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return before - keys.size();
}

}  // namespace

std::size_t key_file::size() const {
  return std::visit([](const auto& all) { return all.size(); }, keys);
}

const char* key_file::type_name() const { return std::array{"u32", "u64", "f64"}.at(keys.index()); }

key_file read_keys(const key_source& source) try {
  std::string bytes = read_bytes(source.path);
  if (is_utf16(bytes)) bytes = utf8_from_utf16(bytes);
  // The top byte of an SOSD count is zero, and text has no zero byte.
  const bool is_binary = std::string_view(bytes).substr(0, sizeof(std::uint64_t)).contains('\0');
  if (!is_binary) refuse_other_formats(bytes);
  key_file file = is_binary ? read_sosd(bytes, source) : read_text_keys(bytes, source.column);
  file.repeats = std::visit([](auto& all) { return drop_repeats(all); }, file.keys);
  if (file.size() < 2) throw std::runtime_error(std::format("it has {} distinct keys, and needs two", file.size()));
  return file;
} catch (const std::runtime_error& cause) {
  throw std::runtime_error(std::format("{}: {}", source.path, cause.what()));
}

}  // namespace slabkit::experiments
