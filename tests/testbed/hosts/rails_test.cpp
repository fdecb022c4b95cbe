#include "testbed/rails.h"

#include "support/text.h"
#include "testbed/open.h"
#include "tests/testbed/hosts/stand_in.h"

namespace lurcher {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class EveryRail : public StandInTest {
 protected:
  std::unique_ptr<Testbed> open(const std::string& first, const std::string& second,
                                const std::string& spec = "ssh:n1,n2",
                                Rails rails = Rails::all) const {
    host_.script("bin/ssh",
                 fmt::format("ports={}; [ $5 = n1 ] || ports={}; {}=$ports exec '{}' agent", first,
                             second, kStandInPorts, STAND_IN_AGENT));
    return open_testbed(spec, {}, rails);
  }

  // Each rail as "n1/x0 n2/x0".
  static std::vector<std::string> wiring(const Testbed& testbed) {
    std::vector<std::string> lines;
    for (const Rail& rail : rails_of(testbed.capabilities())) {
      std::vector<std::string> ends;
      for (const std::string& name : rail) {
        const Endpoint& endpoint = *testbed.capabilities().find_endpoint(name);
        ends.push_back(endpoint.host + "/" + nic_name(endpoint));
      }
      lines.push_back(join(ends, " "));
    }
    return lines;
  }
};

TEST_F(EveryRail, OnAFlatNetworkNamesDecideAndAllRunTogether) {
  const auto testbed = open("x10=192.0.2.1,x2=192.0.2.2", "x2=192.0.2.3,x10=192.0.2.4");
  EXPECT_THAT(wiring(*testbed), ElementsAre("n1/x2 n2/x2", "n1/x10 n2/x10"));
  const Measurement result = testbed->run(parse_workload(R"(flows:
    - {from: a.0, to: b.0, requests: [{op: write, size: 1000}]}
    - {from: a.1, to: b.1, requests: [{op: write, size: 1000}]})"),
                                          kShortRun);
  ASSERT_EQ(result.outcome, Outcome::measured) << result.reason;
  EXPECT_NEAR(result.flows.at(1).goodput.value().bps(), 80e6, 2e6);
  EXPECT_EQ(agents_running(), 4);
}

TEST_F(EveryRail, SubnetsOutrankNames) {
  EXPECT_THAT(wiring(*open("x0=192.0.2.1,x1=198.51.100.1", "x0=198.51.100.2,x1=192.0.2.2")),
              ElementsAre("n1/x0 n2/x1", "n1/x1 n2/x0"));
}

TEST_F(EveryRail, APortThatIsDownShiftsNoOther) {
  const auto testbed =
      open("x0=10.0.0.1,x1=10.0.1.1,x2=10.0.2.1", "x0=10.1.0.1,x1=down,x2=10.1.2.1");
  EXPECT_THAT(wiring(*testbed), ElementsAre("n1/x0 n2/x0", "n1/x1", "n1/x2 n2/x2"));
  EXPECT_THAT(testbed->capabilities().notes, Contains("host 'n2': x1:1 is left out: it is down"));
  EXPECT_THAT(testbed->capabilities().notes, Contains(HasSubstr("active port to match x1:1")));
}

TEST_F(EveryRail, SaysWhenLeftoversArePaired) {
  const auto testbed = open("x0=10.0.0.1,x1=10.0.1.1,x2=down", "x0=10.1.0.1,x1=down,x2=10.1.2.1");
  EXPECT_THAT(wiring(*testbed), ElementsAre("n1/x0 n2/x0", "n1/x1 n2/x2"));
  EXPECT_THAT(testbed->capabilities().notes,
              Contains(HasSubstr("x1 of host 'n1' is paired with x2 of host 'n2' only because")));
}

TEST_F(EveryRail, AFilesSettingsHoldForEachRail) {
  const auto testbed =
      open("x0=10.0.0.1,x1=10.0.1.1", "y0=10.1.0.1,y1=10.1.1.1",
           file("t.yaml", "endpoints: {up: {host: n1, link: 25Gbit/s}, down: {host: n2}}"));
  EXPECT_THAT(wiring(*testbed), ElementsAre("n1/x0 n2/y0", "n1/x1 n2/y1"));
  EXPECT_EQ(testbed->capabilities().endpoints.at(2).name, "up.1");
  EXPECT_EQ(testbed->capabilities().endpoints.at(2).link, BitRate::from_gbps(25));
}

TEST_F(EveryRail, NamedDevicesAndOtherCommandsKeepTheirMeaning) {
  const std::string ports = "x0=10.0.0.1,x1=10.0.1.1";
  EXPECT_THAT(wiring(*open(ports, ports, "ssh:n1/x0,n2/x1,n1/x1,n2/x0")),
              ElementsAre("n1/x0 n2/x1", "n1/x1 n2/x0"));
  EXPECT_THAT(wiring(*open(ports, ports, "ssh:n1/x1,n2")), ElementsAre("n1/x1 n2/x1", "n2/x0"));
  EXPECT_THAT(rails_of(open(ports, ports, "ssh:n1,n2", Rails::first)->capabilities()),
              ElementsAre(ElementsAre("a", "b")));
}

TEST(EndpointLetters, GoOnAfterZ) {
  EXPECT_EQ(endpoint_letters(25), "z");
  EXPECT_EQ(endpoint_letters(26), "aa");
  EXPECT_EQ(endpoint_letters(63), "bl");
}

}  // namespace
}  // namespace lurcher
