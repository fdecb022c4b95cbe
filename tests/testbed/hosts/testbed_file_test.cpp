#include "testbed/hosts/testbed_file.h"

#include "testbed/agent/kernel_log.h"
#include "testbed/open.h"
#include "tests/support/throws.h"
#include "tests/testbed/hosts/stand_in.h"

namespace lurcher {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> launcher_of(const std::string& settings) {
  return parse_testbed_file("endpoints: [{host: n1}]\n" + settings, "t.yaml").hosts.at(0).launcher;
}

TEST(TestbedFile, EachLauncherMakesItsCommand) {
  EXPECT_THAT(launcher_of("launcher_options: -p 22\nwrapper: sudo -n\nprogram: /my tools/it's"),
              ElementsAre("ssh", "-T", "-o", "BatchMode=yes", "-p", "22", "--", "n1", "sudo", "-n",
                          R"('/my tools/it'\''s')", "agent"));
  EXPECT_THAT(launcher_of("launcher: kubectl\nlauncher_options: [-n, rdma]\nprogram: /a b"),
              ElementsAre("kubectl", "exec", "-i", "-n", "rdma", "n1", "--", "/a b", "agent"));
  EXPECT_THAT(launcher_of("launcher: [docker, exec, -i, 'box {host}']"),
              ElementsAre("docker", "exec", "-i", "box n1", "lurcher", "agent"));
  EXPECT_THAT(launcher_of("launcher: tsh ssh {host}\nshell: true\nprogram: $HOME"),
              ElementsAre("tsh", "ssh", "n1", "'$HOME'", "agent"));
}

TEST(TestbedFile, MistakesAreNamedWithTheirLine) {
  for (const auto& [settings, message] : std::vector<std::pair<std::string, std::string>>{
           {"devise: mlx5_0", "t.yaml:2: unknown name 'devise'; did you mean 'device'?"},
           {"launcher: shh", "t.yaml:2: launcher: unknown value 'shh'; did you mean 'ssh'?"},
           {"launcher: []", "t.yaml:2: launcher: write ssh"},
           {"launcher: [ssh, {host}]", "in quotes"},
           {"launcher: a b\nlauncher_options: c", "t.yaml:3: launcher_options:"},
           {"traffic_class: 256", "t.yaml:2: traffic_class: write 0 to 255"},
           {"link: 100", "t.yaml:2: link: "},
           {"max_mtu: 1500", "takes 1024"},
           {"lost_after: 0", "t.yaml:2: lost_after: "},
           {"format: 2", "upgrade Lurcher"}}) {
    EXPECT_THAT(input_error([&text = settings] { launcher_of(text); }), HasSubstr(message));
  }
  for (const char* text :
       {"", "endpoints: []", "endpoints: [{}]", "endpoints: [n1]", "endpoints: {a b: {host: n1}}",
        "endpoints: [{host: -oProxyCommand=x}]", "endpoints: [{host: 'n1;x'}]",
        "endpoints: [{launcher: ssh}]", "endpoints: [{launcher: 'go {host}'}]"}) {
    EXPECT_THAT(input_error([&] { parse_testbed_file(text, "t.yaml"); }), HasSubstr("t.yaml"))
        << text;
  }
  EXPECT_THAT(input_error([] { check_testbed_spec("absent.yaml"); }), HasSubstr("absent.yaml"));
}

using TestbedFileRun = StandInTest;

TEST_F(TestbedFileRun, ItsNamesOrderAndRatesReachTheTestbed) {
  // As kubectl does: the words after "--" are run as they are.
  host_.script("bin/kubectl", R"(while [ "$1" != -- ]; do shift; done; shift; exec "$@")");
  const auto testbed = open_testbed(file("t.yaml", fmt::format(R"(
launcher: kubectl
program: '{}'
traffic_class: 106
endpoints:
  Sender: {{host: pod-1, device: x, link: 25 Gbit/s, max_mtu: 1KiB}}
  receiver: {{host: pod-2, device: y, traffic_class: 0, pcie: 60Gbps}}
  neighbour: {{host: pod-2, device: z}})",
                                                               STAND_IN_AGENT)),
                                    {});
  const std::vector<Endpoint>& endpoints = testbed->capabilities().endpoints;
  ASSERT_EQ(endpoints.size(), 3);
  EXPECT_EQ(endpoints[0].name, "sender");
  EXPECT_EQ(endpoints[0].link, BitRate::from_gbps(25));
  EXPECT_EQ(endpoints[0].max_mtu, 1024);
  EXPECT_EQ(endpoints[0].environment.at("class"), "106");
  EXPECT_EQ(endpoints[1].environment.at("class"), "0");
  EXPECT_EQ(endpoints[1].pcie, BitRate::from_gbps(60));
  EXPECT_EQ(endpoints[2].host, "pod-2");
  EXPECT_EQ(agents_running(), 4);
  const Workload workload = parse_workload(
      "flows: [{from: sender, to: neighbour, mtu: 1024, requests: [{op: write, size: 8}]}]");
  EXPECT_EQ(testbed->run(workload, kShortRun).outcome, Outcome::measured);
}

TEST(KernelLog, KeepsTheKernelsOwnLinesWithTheirTime) {
  EXPECT_EQ(agent::kernel_line("3,812,5140900,-;mlx5_core: health; bad\n SUBSYSTEM=pci\n"),
            "[5.140900] mlx5_core: health; bad");
  EXPECT_EQ(agent::kernel_line("30,813,5140901,-;systemd[1]: started\n"), std::nullopt);
  EXPECT_EQ(agent::kernel_line("3,1;cut short"), std::nullopt);
}

}  // namespace
}  // namespace lurcher
