#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/formats/json_message.h"
#include "support/formats/quantity.h"
#include "support/formats/yaml.h"
#include "support/text.h"
#include "tests/support/throws.h"

namespace lurcher {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Quantity, ReadsSizesAsPeopleTypeThem) {
  for (const char* text : {"65536", "64k", "64 KiB", "64KB", "64kb", "65_536", "0x10000"}) {
    EXPECT_EQ(parse_whole_quantity(text, Unit::bytes), 65536) << text;
  }
  EXPECT_EQ(parse_whole_quantity("1.5MiB", Unit::bytes), 1572864);
}

TEST(Quantity, CountsAreDecimal) {
  EXPECT_EQ(parse_whole_quantity("20k", Unit::count), 20000);
  EXPECT_EQ(parse_whole_quantity("1e6", Unit::count), 1000000);
}

TEST(Quantity, WrongUnitNamesTheNearest) {
  EXPECT_THAT(input_error([] { parse_quantity("4 MiBs", Unit::bytes); }), HasSubstr("mean 'MiB'"));
  EXPECT_THAT(input_error([] { parse_quantity("4KiB", Unit::count); }), HasSubstr("is a count"));
  EXPECT_THAT(input_error([] { parse_quantity("4 GB/s", Unit::bits_per_second); }),
              HasSubstr("bytes or bits"));
  EXPECT_THAT(input_error([] { parse_quantity("20,000", Unit::count); }), HasSubstr("comma"));
  EXPECT_THAT(input_error([] { parse_whole_quantity("1.5", Unit::count); }), HasSubstr("whole"));
}

TEST(Quantity, AThousandsSeparatorIsNeverGuessed) {
  const auto error = [](const char* text, Unit unit) {
    return input_error([&] { parse_whole_quantity(text, unit); });
  };
  for (const char* text : {"10.000", "10 000", "10'000", "10\u00A0000"})
    EXPECT_THAT(error(text, Unit::count), AllOf(HasSubstr("ambiguous"), HasSubstr("write 10000;")));
  EXPECT_THAT(error("1.048.576", Unit::bytes), HasSubstr("write 1048576;"));
  EXPECT_THAT(error("4.096 B", Unit::bytes), HasSubstr("write 4096 B;"));
  EXPECT_EQ(parse_whole_quantity("10.0", Unit::count), 10);
  EXPECT_EQ(parse_whole_quantity("1024.000", Unit::count), 1024);
  EXPECT_EQ(parse_whole_quantity("1.500 KiB", Unit::bytes), 1536);
  EXPECT_EQ(parse_whole_quantity("1.000e3", Unit::count), 1000);
}

TEST(Quantity, DurationsAreSecondsUnlessTheySay) {
  EXPECT_EQ(parse_duration("90"), Seconds(90));
  EXPECT_EQ(parse_duration("2h"), Seconds(7200));
  EXPECT_EQ(parse_duration("1h30m"), Seconds(5400));
  EXPECT_EQ(parse_duration("250 ms"), Seconds(0.25));
}

TEST(Quantity, FormatsExactlyOrRounded) {
  EXPECT_EQ(format_quantity(65536, Unit::bytes), "64 KiB");
  EXPECT_EQ(format_quantity(65537, Unit::bytes), "65537 B");
  EXPECT_EQ(format_rate(BitRate::from_bps(39.31e6)), "39.3 Mbit/s");
  EXPECT_EQ(format_bytes(1000 * kKiB), "1000 KiB");
  EXPECT_EQ(format_duration(Seconds(125)), "2 min 5 s");
}

TEST(NearestName, ForgivesSwapsAndParts) {
  constexpr auto kNames = std::to_array<std::string_view>({"qps", "batch", "send_depth", "mtu"});
  EXPECT_EQ(nearest_name("qsp", kNames), "qps");
  EXPECT_EQ(nearest_name("depth", kNames), "send_depth");
  EXPECT_EQ(nearest_name("BATCH_SIZE", kNames), "batch");
  EXPECT_EQ(unknown_name("finding", "1", {}), "unknown finding '1'; there is none");
}

TEST(Text, IsAbridgedBetweenCharacters) {
  EXPECT_EQ(abridged("abcdef", 6), "abcdef");
  EXPECT_EQ(abridged("aüüüüü", 4), "a...ü");
}

TEST(Yaml, ReadsWindowsFiles) {
  EXPECT_EQ(parse_yaml("\xEF\xBB\xBFQPS: 4\r\n", "f").require("qps").scalar(), "4");
  const std::string utf16("\xFF\xFEq\0:\0 \0004\0", 10);
  EXPECT_EQ(parse_yaml(utf16, "f").require("q").scalar(), "4");
}

TEST(Yaml, OwnEntriesWinOverMergedOnes) {
  const Node root = parse_yaml("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}", "f");
  EXPECT_EQ(root.require("b").require("x").scalar(), "1");
  EXPECT_EQ(root.require("b").require("y").scalar(), "3");
}

TEST(Yaml, DuplicateKeyNamesBothLines) {
  EXPECT_THAT(input_error([] { parse_yaml("qps: 1\nmtu: 2\nQPS: 3", "f"); }),
              AllOf(HasSubstr("f:3:"), HasSubstr("f:1;")));
}

TEST(Yaml, AStrayCommaIsAnError) {
  for (const char* text : {", a: 1", "{a: 1},", "a: 1\n---\n,"}) {
    EXPECT_THAT(input_error([&] { parse_yaml(text, "f"); }), HasSubstr("not valid YAML")) << text;
  }
}

TEST(Yaml, RefusesAliasBombsAndCycles) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 25; ++i) {
    const std::string earlier = "*a" + std::to_string(i - 1);
    bomb += "a" + std::to_string(i) + ": &a" + std::to_string(i) + " [";
    bomb.append(earlier).append(", ").append(earlier).append("]\n");
  }
  EXPECT_THAT(input_error([&] { parse_yaml(bomb, "f"); }), HasSubstr("expands to more than"));
  EXPECT_THAT(input_error([] { parse_yaml("a: &a [*a]", "f"); }), HasSubstr("nested"));
}

TEST(Yaml, HoldsExactlyAsManyValuesAsItsLimitSays) {
  const auto list_of = [](std::size_t count) {
    return join(std::vector<std::string>(count, "- 1"), "\n");
  };
  EXPECT_EQ(parse_yaml(list_of(99'999), "f").items().size(), 99'999);
  EXPECT_THAT(input_error([&] { parse_yaml(list_of(100'000), "f"); }),
              HasSubstr("f:100000: has more than 100000 values"));
}

TEST(Yaml, RefusesALongTagThatRepeats) {
  const std::string text = "%TAG ! " + std::string(10'000, 'x') + "\n---\n" +
                           join(std::vector<std::string>(1000, "- !a 1"), "\n");
  EXPECT_THAT(input_error([&] { parse_yaml(text, "f"); }), HasSubstr("tags are too long"));
}

TEST(JsonMessage, RefusesAnObjectOfTooManyKeys) {
  const std::string line = "{" + join(std::vector<std::string>(20'001, R"("a":1)"), ",") + "}";
  EXPECT_THAT(environment_error([&] { parse_message(line); }), HasSubstr("more than 20000 keys"));
}

}  // namespace
}  // namespace lurcher
