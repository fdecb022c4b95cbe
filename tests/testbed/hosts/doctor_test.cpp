#include "diagnosis/doctor/doctor.h"

#include <nlohmann/json.hpp>

#include "search/space/space_reader.h"
#include "testbed/hosts/checks/provider_check.h"
#include "testbed/open.h"
#include "tests/testbed/hosts/stand_in.h"

namespace lurcher {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using State = Check::State;

auto has_check(const char* name, State state, const char* detail, const char* fix = "") {
  return Contains(testing::FieldsAre(name, testing::_, state, HasSubstr(detail), HasSubstr(fix)));
}

class DoctorTest : public StandInTest {
 protected:
  std::string two_devices(const char* first = "quiet", const char* second = "rocep1s0") const {
    return file("t.yaml",
                fmt::format("{{program: '{}', endpoints: [{{device: {}}}, {{device: {}}}]}}",
                            STAND_IN_AGENT, first, second));
  }

  static Checkup examine(const std::string& testbed, const std::string& flow = "") {
    const Space space =
        parse_space({"s.yaml", fmt::format("flow: {{op: write, size: 4KiB, {}}}", flow)});
    return check_up(*open_testbed(testbed, {}), space, 1000, std::nullopt);
  }
};

TEST_F(DoctorTest, AHealthyTestbedPassesAndShowsWhatTheCampaignTakes) {
  const Checkup checkup = examine(two_devices(), "qps: 1..1000, remote: {kind: [host, huge2m]}");
  EXPECT_TRUE(checkup.passed()) << checkup_text(checkup);
  EXPECT_THAT(
      checkup.checks,
      AllOf(has_check("path", State::ok, "4096 B from v2_ipv4 192.0.2.1 (index 3)"),
            has_check("pause_budget", State::ok, "pause time"),
            has_check("pause_budget", State::warning, "no flood is seen or cut short"),
            has_check("pfc", State::ok, "lands on 3"),
            has_check("huge_pages", State::warning, "none are free", "raise vm.nr_hugepages")));
  EXPECT_THAT(checkup.losses,
              Contains("qps: 1..100 (the testbed's limit is 100); the space has 1..1000"));
  EXPECT_THAT(checkup.peak_pinned.at("a"), AllOf(testing::Gt(kMiB), testing::Lt(16 * kMiB)));
  EXPECT_THAT(checkup.duration.value().count(), AllOf(testing::Gt(1000), testing::Lt(2000)));
}

TEST_F(DoctorTest, FindsSymbolErrorsThatRiseWithAlmostNoTraffic) {
  host_.write(kBadCableFile, "");
  EXPECT_THAT(examine(two_devices()).checks,
              AllOf(has_check("link_history", State::ok, "0 symbol error(s)"),
                    has_check("link_errors", State::warning, "symbol_errors rose", "cable")));
}

TEST_F(DoctorTest, ProbesEfaOverSrd) {
  EXPECT_THAT(examine(two_devices("efa", "efa")).checks, has_check("path", State::ok, "over SRD"));
}

TEST_F(DoctorTest, ThePartitionKeysIndexReachesTheEngine) {
  const auto testbed = open_testbed(two_devices("quiet, pkey_index: 5"), {});
  EXPECT_EQ(testbed->capabilities().endpoints.at(0).environment.at("pkey_index"), "5");
}

TEST(ProviderCheck, NamesTheFaultsOfEachRelease) {
  const auto bnxt = [](const char* release) {
    return check_provider({{"driver", "bnxt_re"}, {"rdma_core", release}}).value();
  };
  EXPECT_THAT(bnxt("44").detail, AllOf(HasSubstr("VLAN tag"), HasSubstr("inline message")));
  EXPECT_THAT(bnxt("46").detail, testing::Not(HasSubstr("VLAN tag")));
  EXPECT_EQ(bnxt("46").state, State::warning);
  EXPECT_EQ(bnxt("48").detail, "bnxt_re with rdma_core 48: no known fault");
  const auto mlx5 = [](const char* kernel) {
    return check_provider({{"driver", "mlx5"}, {"kernel", kernel}}).value().detail;
  };
  EXPECT_THAT(mlx5("6.8.0-45-generic"), HasSubstr("rounds outstanding_reads down"));
  EXPECT_THAT(mlx5("6.12.5"), HasSubstr("no known fault"));
  EXPECT_FALSE(check_provider({{"driver", "rxe"}}).has_value());
}

TEST_F(DoctorTest, FindsWhyAPathCarriesNothing) {
  host_.write(kNetworkFile, "only ipv6");
  EXPECT_THAT(examine(two_devices()).checks,
              has_check("path", State::error, "nothing arrives", "(index 5)"));
}

TEST_F(DoctorTest, FindsATrafficClassThatIsDropped) {
  host_.write(kNetworkFile, "only class 0");
  EXPECT_THAT(examine(two_devices(), "traffic_class: 106").checks,
              has_check("path", State::error, "nothing arrives", "traffic class 0 gets through"));
}

TEST_F(DoctorTest, FindsGidsThatDoNotMatchAndAPriorityWithoutPfc) {
  EXPECT_THAT(examine(two_devices("ipv4_only", "ipv6_only")).checks,
              has_check("gid", State::error, "no pair", "an address of one family"));
  host_.write(kWrongPfcFile, "");
  EXPECT_THAT(
      examine(two_devices()).checks,
      has_check("pfc", State::warning, "priority 4; the traffic lands on 3", "traffic_class"));
}

TEST_F(DoctorTest, ComparesLockedMemoryNeededWithTheLimit) {
  const std::string testbed = two_devices("little_memory");
  EXPECT_THAT(examine(testbed).checks, has_check("locked_memory", State::ok, "may lock 8 MiB"));
  const Checkup checkup = examine(testbed, "local: {mrs: 100, mr_size: 1MiB}");
  EXPECT_THAT(checkup.checks,
              AllOf(has_check("locked_memory", State::warning, "needs up to 100 MiB", "memlock"),
                    has_check("space", State::error, "nothing in this space fits")));
}

TEST_F(DoctorTest, NamesTheFaultsOfAllEndsTogether) {
  host_.write(kLinkDownFile, "");
  const CommandResult result = lurcher({"doctor", "--json", "--testbed", two_devices("absent")});
  EXPECT_EQ(result.status, ExitStatus{.number = 3});
  Json json = Json::parse(result.output);
  EXPECT_EQ(json["ok"], false);
  EXPECT_THAT(json["checks"][0].value("detail", ""), HasSubstr("no device 'absent'"));
  EXPECT_EQ(json["checks"][1]["subject"], "b");
  EXPECT_EQ(json["checks"][1]["fix"], "check its cable");
}

TEST_F(DoctorTest, ACampaignDoesNotStartOnAPathThatWillNotCarryTheMtu) {
  host_.write(kNetworkFile, "mtu 1024");
  const CommandResult result = lurcher({"run", file("s.yaml", stand_in_space(Fault::none)),
                                        "--testbed", two_devices(), "--out", host_.place("out")});
  EXPECT_EQ(result.status, ExitStatus{.number = 3});
  EXPECT_THAT(result.errors, AllOf(testing::ContainsRegex("carries only 1024[^0-9]"),
                                   HasSubstr("'max_mtu: 1024'")));
  EXPECT_FALSE(sysfs::exists(host_.place("out/campaign.db")));
}

}  // namespace
}  // namespace lurcher
