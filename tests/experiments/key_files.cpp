#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <doctest/doctest.h>
#include <unistd.h>

#include <slabkit/experiments/keys/key_file.hpp>

namespace {

using namespace slabkit::experiments;
using namespace std::string_literals;

class temporary_file {
 public:
  explicit temporary_file(const std::string& content, const std::string& name = "keys")
      : path_(std::filesystem::temp_directory_path() / ("slabkit-" + std::to_string(getpid()) + "-" + name)) {
    std::ofstream(path_, std::ios::binary) << content;
  }
  temporary_file(const temporary_file&) = delete;
  temporary_file& operator=(const temporary_file&) = delete;
  ~temporary_file() { unlink(path_.c_str()); }

  [[nodiscard]] key_file read(const std::string& column = "") const { return read_keys({path_, column}); }

  /// What reading says after the file's name, which it must give.
  [[nodiscard]] std::string complaint(const std::string& column = "") const {
    try {
      static_cast<void>(read(column));
    } catch (const std::runtime_error& error) {
      const std::string message = error.what();
      if (message.starts_with(path_ + ": ")) return message.substr(path_.size() + 2);
    }
    return "";
  }

 private:
  std::string path_;
};

template <class Key>
bool holds(const key_file& file, const std::vector<Key>& expected) {
  const auto* keys = std::get_if<std::vector<Key>>(&file.keys);
  return keys != nullptr && *keys == expected;
}

template <class Key>
std::string sosd(const std::vector<Key>& keys) {
  const std::uint64_t count = keys.size();
  return std::string(reinterpret_cast<const char*>(&count), sizeof(count)) +
         std::string(reinterpret_cast<const char*>(keys.data()), count * sizeof(Key));
}

TEST_CASE("an SOSD file gives its distinct keys in order, at either width") {
  const key_file narrow = temporary_file(sosd<std::uint32_t>({9, 0, 9, 4})).read();
  CHECK(holds<std::uint32_t>(narrow, {0, 4, 9}));
  CHECK(narrow.repeats == 1);
  CHECK(holds<std::uint64_t>(temporary_file(sosd<std::uint64_t>({~0ULL, 1})).read(), {1, ~0ULL}));
}

TEST_CASE("a truncated SOSD file is refused, even one cut to the length of narrower keys") {
  const std::string whole = sosd<std::uint64_t>({1, 2, 3, 4});
  CHECK(temporary_file(whole.substr(0, 30)).complaint().starts_with("truncated"));
  CHECK(temporary_file(whole.substr(0, 5)).complaint().starts_with("truncated"));
  CHECK(temporary_file(whole.substr(0, 24), "books_uint64").complaint().starts_with("truncated"));
}

TEST_CASE("text takes the narrowest type that holds every number") {
  CHECK(holds<std::uint32_t>(temporary_file("7\n4294967295\n").read(), {7, 4294967295}));
  CHECK(holds<std::uint64_t>(temporary_file("7\n18446744073709551615").read(), {7, ~0ULL}));
  CHECK(holds<double>(temporary_file("7\n-3\n0\n-0.0\n1e2\n").read(), {-3, 0, 7, 100}));
}

TEST_CASE("a list reads the same however it was saved") {
  for (const char* text : {"3\n10\n", "\uFEFF3\r\n10\r\n", "3\r10", "\n 3 \n\n+10\n\n", "# ids\nid\n3\n10\n",
                           "\"3\"\n\"10\"\n", "3,\n10,\n", "3;;\n;;\n10;;\n", "My keys, today\n\nkey\n3\n10\n",
                           "2024 orders\n3\n10\n", "3, 10\n", "3 10", "[\n 3,\n 10\n]\n", "3\u00A0\nNA\n10\n"}) {
    CAPTURE(text);
    CHECK(holds<std::uint32_t>(temporary_file(text).read(), {3, 10}));
  }
}

TEST_CASE("a table reads the same however it was saved") {
  for (const char* text : {
           "Day,Price\nMon,2.5\nTue,-10\n",
           "\xEF\xBB\xBFPrice,Day\r\n2.5,Mon\r\n-10,Tue\r\n",
           "DAY\tPRICE\nMon\t2.5\nTue\t-10",
           "sep=;\nDay;Price\nMon;2,5\n;\nTue;-10\n",
           "Day | price\nMon | 2.5\nTue | -10\n",
           "Day   Price\nMon   2.5\nTue   -10\n",
           "Price\n\nDay,Price,\nMon,2.5,\n\nDay,Price,\nTue,-10,\n",
           "\"Day\",\"Price\"\n\"Mon, \"\"early\"\"\",\"2.5\"\n\"Tue\nlate\", \"-10\"\n",
           "| Day | Price |\n|---|--:|\n| Mon | 2.5 |\n| Tue | \u221210 |\n",
           "Price\n2,5\n-10\n",
           "# Day,Price\n5\" disk,2.5\n# closed\nTue,-10\n",
       }) {
    CAPTURE(text);
    CHECK(holds<double>(temporary_file(text).read("Price"), {-10, 2.5}));
  }
  CHECK(holds<double>(temporary_file("Mon,2.5\nTue,-10\n").read("2"), {-10, 2.5}));
}

TEST_CASE("either decimal mark is read, with any grouping, where only one suits every number") {
  for (const char* text : {"k\n1234,5\n2000000\n", "1234,5\n2000000\n", "k\n1.234,50\n2.000.000\n",
                           "\"1,234.50\"\n\"2,000,000\"\n", "\"1 234,5\"\n2\u202F000\u202F000\n", "1'234.5\n2e6\n"}) {
    CAPTURE(text);
    CHECK(holds<double>(temporary_file(text).read(), {1234.5, 2e6}));
  }
  CHECK(holds<std::uint32_t>(temporary_file("Title\n1,5\n2,6\n").read("2"), {5, 6}));
}

TEST_CASE("UTF-16 is read in either byte order, and an SOSD count that starts like it is not taken for it") {
  const std::u16string text = u"\uFEFFDay\tGr\u00F6\u00DFe\r\na/b\t3\r\nc\t10\r\n";
  std::string bytes(reinterpret_cast<const char*>(text.data()), 2 * text.size());
  CHECK(holds<std::uint32_t>(temporary_file(bytes).read("Gr\u00F6\u00DFe"), {3, 10}));
  for (std::size_t i = 0; i < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
  CHECK(holds<std::uint32_t>(temporary_file(bytes).read("Gr\u00F6\u00DFe"), {3, 10}));

  std::vector<std::uint32_t> keys(0xFEFF, 1);
  keys[0] = 0;
  CHECK(holds<std::uint32_t>(temporary_file(sosd(keys)).read(), {0, 1}));
}

TEST_CASE("empty cells and title rows are counted") {
  CHECK(temporary_file("Orders\nid\n1\n2\n").read().titles == 2);
  const key_file file = temporary_file("a,b\nx,1\ny,\nw,NULL\nz,2\n").read("b");
  CHECK(holds<std::uint32_t>(file, {1, 2}));
  CHECK(file.blanks == 2);
}

TEST_CASE("what cannot be read for certain is refused, with the line and the cause") {
  struct mistake {
    std::string text;
    std::string column;
    std::string says;
  };
  for (const mistake& each : std::vector<mistake>{
           {"", "", "0 distinct keys"},
           {"5\n5\n", "", "1 distinct keys"},
           {"1\n2\n3x\n", "", "line 3: '3x' is not a plain number"},
           {"1x\n2\n3\n", "", "line 1: '1x'"},
           {"1\n2\nnan\n", "", "line 3: NaN"},
           {"1\n2\n#N/A\n", "", "line 3: '#N/A'"},
           {"1\n2\n3,000\n", "", "line 3: the comma in '3,000'"},
           {"$1\n2\n3\n", "", "line 1: '$1'"},
           {"1,5\n2,5\n", "", "If the commas mark decimals"},
           {"a,b\n1,2\n3\n4,5\n", "", "choose one with --column"},
           {"k\n1,5\n2,5\n3.5\n", "", "line 4: '3.5'"},
           {"k\n1.5\n\"12,34.5\"\n", "", "line 3: '12,34.5'"},
           {"a,b\nx,y\n", "2", "no row has a number"},
           {"a b c\n1 2 3\n4   6\n", "b", "line 3: there are 2 cells"},
           {"a,b,c\n,x,2\n,y,3\n,Sum,5\n", "c", "line 4: this row looks like a total"},
           {"-1\n9007199254740993\n", "", "line 2: '9007199254740993' would be rounded"},
           {"1\n18446744073709551616\n", "", "would be rounded"},
           {"a,b\n1,2\n3,4\n", "", "choose one with --column; line 1 has: a, b"},
           {"a,b\n1,2\n3,4\n", "c", "no column 'c'; line 1 has: a, b"},
           {"a,a\n1,2\n3,4\n", "a", "several columns are named 'a'"},
           {"a,b\n1,2\n3,4,5\n", "b", "line 3: there are 3 cells"},
           {"a;b\nx;1,234\ny;5\n", "b", "line 2: the comma in '1,234'"},
           {"a,b\n1,2\n\"3,4\n", "b", "line 3: a quote is never closed"},
           {"a,b\nx,2\ny,3\nTotal,5\n", "b", "line 4: this row looks like a total"},
           {"\377\3761\0\n\0002\0\n"s, "", "truncated: UTF-16"},
           {"\377\3761\0\n\0\0\3342\0"s, "", "not valid UTF-16"},
       }) {
    const std::string said = temporary_file(each.text).complaint(each.column);
    CAPTURE(each.text);
    CAPTURE(said);
    CHECK(said.contains(each.says));
  }
  CHECK_THROWS_WITH(read_keys({"no/such/file", ""}), "no/such/file: No such file or directory");
}

}  // namespace
