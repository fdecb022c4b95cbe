// Threads and scripts: what is read from them, and what is refused.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/formats/yaml.h"
#include "support/text.h"
#include "workload/format/reader.h"
#include "workload/import/import.h"

namespace lurcher {
namespace {

using testing::HasSubstr;

Imported import_pasted(const std::string& text) {
  return import_text(text, "input", Unsupported::refuse);
}

ImportedWorkload only_test_in(const std::string& text) {
  const Imported all = import_pasted(text);
  EXPECT_EQ(all.workloads.size(), 1U) << text;
  return all.workloads.at(0);
}

// Flows as "ab write 4096 x2" for two QPs. `+` joins those of one test, and `;` the tests.
std::string outline_of(const std::string& text) try {
  std::vector<std::string> tests;
  for (const ImportedWorkload& one : import_pasted(text).workloads) {
    std::vector<std::string> flows;
    for (const Flow& flow : one.workload.flows) {
      flows.push_back(fmt::format("{}{} {} {} x{}", flow.from, flow.to,
                                  name_of(flow.requests[0].op), flow.requests[0].size(), flow.qps));
    }
    tests.push_back(join(flows, " + "));
  }
  return join(tests, "; ");
} catch (const InputError& error) {
  return error.what();
}

void expect_outlines(std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& [text, outline] : cases) EXPECT_EQ(outline_of(text), outline) << text;
}

TEST(ImportThread, FindsTheCommandAmongProseAndMarkdown) {
  for (const char* text : {
           "Hi, I don't know why it's slow.\n```bash\nib_read_bw -s 512 -q 3 peer\n```\nAny idea?",
           "if it's RoCE, for one:\n> $ ib_read_bw -s 512 -q 3 peer\nthen it hangs (always",
           "**Server:** `ib_read_bw -s 512 -q 3`\n**Client:** `ib_read_bw -s 512 -q 3 peer`",
           "1. ib_read_bw -s 512 -q 3 on the server\n2. ib_read_bw -s 512 -q 3 peer on the client",
           "I ran `ib_read_bw -s 512 -q 3 peer`, and ib_read_bw gave 3 Gb/s.",
           "When we run ib_read_bw -s 512 -q 3 peer, it is slow.",
           "ib_read_bw is slow, and ib_read_bw -a is too\n\n    ib_read_bw -s 512 -q 3 peer",
           "ib_read_bw test\nib_read_bw -s 512 -q 3 peer  --> 3 Gb/s",
           "Server side\n# ib_read_bw -s 512 -q 3\nClient side\n#ib_read_bw -s 512 \\\n> -q 3 peer",
           "# ib_read_bw -q 9 peer\nib_read_bw -s 512 -q 3 peer",
           "12:00:01 INFO: start ib_read_bw client on n1: sudo ib_read_bw -s 512 -q 3 n2 &",
           "client$ ib_read_bw -d <IB/RoCE device> -s 512 -q 3 [server address]",
           "n1:~ # ib_read_bw -d < device > -s 512 -q 3 &lt;server&gt;",
           "\x1b[01;32mme@n1\x1b[00m:~$ ib_read_bw \u2013size=512 -q 3 -n $COUNT peer",
           "  shell: ib_read_bw -d {{ device }} -s 512 -q 3 {{ hostvars[server].address }}",
           "[code]ib_read_bw -s 512 -q 3 peer[/code]",
           "(venv) me@n1 ~/work % ib_read_bw -s 512 -q 3 -n 4000000000 peer",
       }) {
    EXPECT_EQ(outline_of(text), "ab read 512 x3") << text;
  }
  EXPECT_THAT(outline_of("I ran ib_read_bw -s 512 with -q 3"), HasSubstr("not clear which flags"));
  EXPECT_THAT(outline_of("Running ib_read_bw fails"), HasSubstr("only mentions one"));
  EXPECT_THAT(outline_of("ib_read_bw [options] <server>"), HasSubstr("placeholder"));
}

const std::string kReadOutput = R"(
---------------------------------------------------------------------------------------
                    RDMA_Read BW Test
 Dual-port       : OFF		Device         : rocep1s0
 Number of qps   : 2		Transport type : IB
 Connection type : RC		Using SRQ      : OFF
 PCIe relax order: OFF
 TX depth        : 64
 CQ Moderation   : 16
 Mtu             : 2048[B]
 Outstand reads  : 8
---------------------------------------------------------------------------------------
 local address: LID 0000 QPN 0x0011 PSN 0x1 OUT 0x08 RKey 0x1 VAddr 0x007f0000000000
 GID: 00:00:00:00:00:00:00:00:00:00:255:255:192:00:02:01
---------------------------------------------------------------------------------------
 #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]
Conflicting CPU frequency values detected: 1200.000000 != 2400.000000. CPU Frequency is not max.
 8192       2000             1100.00            1000.00		   0.128000
---------------------------------------------------------------------------------------
)";

TEST(ImportThread, TakesTheBannersSettingsAndTheResult) {
  const Workload expected = parse_workload(
      "flows: {requests: {op: read, size: 8k}, qps: 2, mtu: 2048, send_depth: 64, signal_every: 16,"
      "outstanding_reads: 8, local: {mr_size: 16k}, remote: {mr_size: 16k}}");
  const std::string command = "[root@n1 ~]# ib_read_bw -s 8192 -q 2 n2";
  for (const std::string& text :
       {command + kReadOutput, kReadOutput, join(split(command + kReadOutput, "\n"), "\r\n> "),
        join(split(command + kReadOutput, "\n"), "\n2026-01-05 10:00:00 n1: "),
        fmt::format("ib_read_bw -s 8192 -q 2\n{0}\n* Waiting for client to connect... *{1}{1}",
                    command, kReadOutput)}) {
    const ImportedWorkload one = only_test_in(text);
    EXPECT_EQ(one.workload, expected) << text;
    EXPECT_EQ(one.reference_goodput, BitRate::from_bytes_per_s(1000.0 * kMiB)) << text;
  }
  const ImportedWorkload other = only_test_in("ib_read_bw -s 64 -q 2 n2" + kReadOutput);
  EXPECT_EQ(std::pair(other.workload.flows[0].mtu, other.reference_goodput.has_value()),
            std::pair(Bytes{4096}, false));
}

TEST(ImportThread, GivesEachStepOfASweepItsOwnResult) {
  const Imported sweep = import_pasted(
      "$ ib_write_bw -a --report_gbits n2\n"
      "Result: #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
      "2 5000 0.09 0.08 5.0\n4 5000 0.17 0.16 5.0\n");
  EXPECT_EQ(sweep.sweep.at(1).reference_goodput, BitRate::from_gbps(0.16));
  EXPECT_FALSE(sweep.sweep.at(2).reference_goodput);
}

TEST(ImportScript, CommandsInTurnAreSeveralWorkloads) {
  const char* two = "ab write 8 x1; ab read 9 x1";
  expect_outlines({
      {"ib_write_bw -s 8 h && ib_read_bw -s 9 h", two},
      {"ib_write_bw -s 8 -p 1 h\nsleep 1\nib_read_bw -s 9 -p 2 h", two},
      {"#!/bin/sh\nib_write_bw -s 8 -p 1\nib_read_bw -s 9 -p 2", two},
      {"ib_write_bw -s 8\nib_read_bw -s 9", two},
      {"ib_write_bw -s 8 h &\nwait\nib_read_bw -s 9 h &", two},
      {"ib_write_bw -s 8 -D 5 -p 1 h &\nsleep 6\nib_read_bw -s 9 -p 2 h &", two},
      {"me@n1$ ib_write_bw -s 8 n2\nme@n2$ ib_read_bw -s 9 n1", two},
      {"timeout 9 ib_write_bw -s 8 -p 1 --run_infinitely h\nib_read_bw -s 9 -p 2 h", two},
      {"ssh n1 'ib_write_bw -s 8 h'\nssh n3 'ib_read_bw -s 9 h'", two},
      {"ib_write_bw -s 8 h\nib_write_bw -s 8 h", "ab write 8 x1"},
      {"ib_write_bw -s 8 -d d0 &\nib_write_bw -s 8 -d d1 0.0.0.0\nwait\n"
       "ib_write_bw -s 8 -d d2 &\nib_write_bw -s 8 -d d2 0.0.0.0",
       "ab write 8 x1; aa write 8 x1"},
      {"ib_write_bw -s 7 -p 3 -D 60 h &\nib_write_bw -s 8 -D 5 h\nib_read_bw -s 9 -D 5 h",
       "ab write 7 x1 + ab write 8 x1; ab write 7 x1 + ab read 9 x1"},
  });
  const Imported mixed = import_pasted("ib_write_bw -a h; ib_read_bw h");
  EXPECT_EQ(mixed.sweep.size(), 24U);
  EXPECT_EQ(mixed.sweep.front().name + " " + mixed.sweep.back().name, "test-1-size-2 test-2");
}

TEST(ImportScript, CommandsAtOnceAreFlows) {
  const char* incast = "ab write 8 x1 + cb write 8 x1";
  expect_outlines({
      {"me@n1$ ib_write_bw -s 8 -p 1 h\nme@n2$ ib_write_bw -s 8 -p 2 h", incast},
      {"On sender one:\n# ib_write_bw -s 8 -p 1 h\nOn sender two:\n# ib_write_bw -s 8 -p 2 h",
       incast},
      {"ssh -f n1 ib_write_bw -s 8 -p 1 h\nssh n2 'ib_write_bw -s 8 -p 2 h &'", incast},
      {"Terminal 1: ib_write_bw -s 8 -p 1 h\nTerminal 2: ib_write_bw -s 8 -p 2 h", "ab write 8 x2"},
      {"(sleep 1; ib_write_bw -s 8 -p 1 h) &\nib_write_bw -s 8 -p 2 h | tee log &",
       "ab write 8 x2"},
      {"ib_write_bw -s 8 -p 1\nib_write_bw -s 8 -p 2\nib_write_bw -s 8 -p 1 h\nib_write_bw -s 8 -p "
       "2 h",
       "ab write 8 x2"},
      {"mpirun -np 1 -H n1 ib_write_bw -s 8 : -np 1 -H n2 ib_write_bw -s 8 n1", "ab write 8 x1"},
      {"run_perftest_loopback 0 1 ib_write_bw -s 8", "aa write 8 x1"},
  });
}

TEST(ImportScript, TakesTheValuesThatAreCertain) {
  const char* only_mentions =
      "command -v ib_read_bw || exit\ntype ib_read_bw\nib_read_bw -h | grep x\n"
      "printf 'ib_read_bw on %s' h\nlog_info \"ib_read_bw -s 1 next\"\napt install "
      "ib_read_bw\n"
      "cat <<END\nib_read_bw -s 2 can't\nEND\nib_read_bw -s 512 -q 3 h\nib_read_lat h";
  for (const char* text : {
           "S=${S:-512}; Q=${1:-3}; ib_read_bw -s $S -q $Q h",
           ": ${S:=512}; [ -z \"$Q\" ] && Q=3; ib_read_bw -s $S -q $Q h",
           "S=$1; if [ -z \"$S\" ]; then S=512; fi; ib_read_bw -s $S -q 3 h",
           "f() {\n local S=512\n readonly Q=3\n ib_read_bw -s $S -q $Q h\n}\nf",
           "A='-s 512'; A+=' -q 3'; $(which ib_read_bw) $A $TARGET",
           "(S=512; ib_read_bw -s $S -q 3 h)",
           "declare -i S=$((2 * 256)) Q=3; ib_read_bw -s $S -q $Q h",
           "S=512; R=$(ib_read_bw -s $S -q 3 h | tail -n 2); echo \"$R\"",
           "for d in d0 d1; do ib_read_bw -d $d -s 512 -q 3 & ib_read_bw -s 512 -q 3 h; done",
           "S=512; i=0; while ((i++ < S)); do :; done; S=512; ib_read_bw -s $S -q 3 h",
           "case $1 in\n s|server) ib_read_bw -s 512 -q 3;;\n *) ib_read_bw -s 512 -q 3 $2;;\nesac",
           "if [ $# = 0 ]; then ib_read_bw -s 512 -q 3; else ib_read_bw -s 512 -q 3 \"$@\"; fi",
           only_mentions,
       }) {
    EXPECT_EQ(outline_of(text), "ab read 512 x3") << text;
  }
}

TEST(ImportScript, NamesTheConstructThatComputesACommand) {
  const std::initializer_list<std::pair<const char*, const char*>> cases{
      {"for s in 1 2; do ib_read_bw -s $s h; done", "$s depends on a 'for' loop"},
      {"s=1; for ((s = 2; s < 9; s *= 2)); do ib_read_bw -s $s h; done", "a 'for' loop"},
      {"s=1; while [ $s -lt 9 ]; do ib_read_bw -s $s h; s=$((s + 1)); done", "a 'while' loop"},
      {"s=1; until false; do ib_read_bw -s $s h; ((s *= 2)); done", "$s depends on"},
      {"s=1; (s=2); ib_read_bw -s $s h", "a subshell"},
      {"declare -i s=4*1024; ib_read_bw -s $s h", "'declare -i'"},
      {"typeset -xi s; s=4; s+=4; ib_read_bw -s $s h", "'declare -i'"},
      {"parallel ib_read_bw -p {} h ::: 1 2", "'parallel'"},
      {"s=1; read s; ib_read_bw -s $s h", "'read'"},
      {"s=1; if [ $1 ]; then s=2; fi; ib_read_bw -s $s h", "an 'if'"},
      {"s=1; if [ $1 ]; then s=2; else ib_read_bw -s $s h; fi", "an 'if'"},
      {"s=1; [ $1 ] && s=2; ib_read_bw -s $s h", "'&&'"},
      {"case $1 in a) s=1;; b) s=2;; esac; ib_read_bw -s $s h", "a 'case'"},
      {"x=; if [ $1 ]; then x=--use_cuda=0; fi; ib_read_bw $x", "an 'if'"},
      {"s=1; f() { ib_read_bw -s $s h; }; s=2; f", "the function 'f'"},
      {"f() { ib_read_bw -s ${1:-1} h; }; f 2", "${1:-1}"},
      {"f() { ib_read_bw \"$@\"; }; f -s 2", "$@"},
      {"x=(-s 1); ib_read_bw \"${x[@]}\"", "an array"},
      {"s=`expr $1 + 1`; ib_read_bw --size=$s h", "$s depends on the output of"},
      {"ib_read_bw $OPTS", "$OPTS"},
      {"ib_read_bw ${BOTH:+-b}", "${BOTH:+-b}"},
      {"for v in read send; do ib_${v}_bw h; done", "$v depends on a 'for' loop"},
      {"for t in ib_read_bw ib_send_bw; do $t h; done", "$t depends on a 'for' loop"},
      {"for i in 1 2; do ib_read_bw -p 1$i h & done", "at once depends on a 'for' loop"},
      {"for i in 1 2; do ssh n$i 'ib_read_bw h &'; done", "at once depends on a loop"},
      {"function f { ib_read_bw -p $1 h; }\nf 1 &\nf 2 &", "the function 'f'"},
      {"seq 4 | xargs -P 4 -I{} ib_read_bw -p {} h", "'xargs'"},
      {"if [ $1 ]; then ib_read_bw h; else ib_send_bw h; fi", "depends on an 'if'"},
      {"ib_read_bw -R h || ib_read_bw h", "'||'"},
      {"{ ib_read_bw h; ib_send_bw h; } &", "a group of commands"},
  };
  for (const auto& [text, cause] : cases)
    EXPECT_THAT(outline_of(text), testing::AllOf(HasSubstr(cause), HasSubstr("'lurcher record'")))
        << text;
}

TEST(ImportScript, WarnsOfWhatItDoesNotFollow) {
  const auto warnings = [](const char* text) {
    const Imported imported = import_pasted(text);
    std::vector<std::string> subjects;
    for (const Remark& remark : imported.remarks.all()) {
      if (remark.handling == Handling::warning) subjects.push_back(remark.subject);
    }
    return join(subjects, "; ");
  };
  EXPECT_EQ(warnings("S=8\n. ./site.sh\nib_read_bw -s $S h"), ". ./site.sh");
  EXPECT_EQ(warnings("#!/bin/sh\nexit 0\nib_read_bw h"), "exit");
  EXPECT_EQ(warnings("#!/bin/sh\n[ -z \"$1\" ] && exit 1\nib_read_bw h\nexit 0"), "");
}

TEST(ImportScript, HasLimits) {
  std::string doubling = "x=abcdefgh\n";
  std::string nested;
  std::string many;
  for (int i = 0; i < 40; ++i) doubling += "x=$x$x\n";
  for (int i = 0; i < 40; ++i) nested = fmt::format("{{\n{}}}\n", nested);
  for (int i = 0; i < 300; ++i) many += fmt::format("ib_read_bw -s {} h\n", i + 1);
  EXPECT_THAT(outline_of(doubling + "ib_read_bw -s $x"), HasSubstr("not known"));
  EXPECT_THAT(outline_of(nested), HasSubstr("deeper than 32 levels"));
  EXPECT_THAT(outline_of(many), HasSubstr("more than 256 tests"));
  EXPECT_THAT(outline_of(std::string(kMiB + 1, 'x')), HasSubstr("longer than 1 MiB"));
  EXPECT_THAT(outline_of("{\"a\": [" + std::string(1'000'001, ',')),
              HasSubstr("than 1000000 values"));
}

TEST(ImportFlags, FollowPerftestsOwnRules) {
  const auto flow = [](const char* text) { return only_test_in(text).workload.flows.at(0); };
  EXPECT_TRUE(import_pasted("ib_write_bw -a --run_infinitely").sweep.empty());
  EXPECT_EQ(flow("ib_write_bw -a --run_infinitely").signal_every, 1U);
  EXPECT_EQ(flow("ib_send_bw -r 3000 --run_infinitely").recv_depth, 3000U);
  EXPECT_EQ(flow("ib_write_bw -l 128 -D 1").signal_every, 128U);
  EXPECT_EQ(flow("ib_write_bw --numa_node=2 --pin_cores=1 --cqe_poll 8").local.numa.number, 2U);
  EXPECT_EQ(flow("numactl -c 1 ib_write_bw h").local.numa.number, 1U);
  EXPECT_EQ(flow("ib_send_bw --send_with_imm -c UD -R").requests[0].op, Op::send_imm);
  EXPECT_EQ(flow("ib_write_bw --use_cuda=<gpu index>").local.numa, Placement{});
  EXPECT_THAT(outline_of("ib_write_bw --odp --use_cuda=0"), HasSubstr("--odp (Lurcher pages only"));
  EXPECT_THAT(outline_of("ib_write_bw --use_data_direct"), HasSubstr("Data Direct"));
}

TEST(ImportFlags, LeaveToTheDeviceWhatPerftestDoes) {
  using enum DeviceLimit;
  EXPECT_EQ(only_test_in("ib_write_bw h").device_limits, (DeviceLimits{lower, exact}));
  EXPECT_EQ(only_test_in("ib_read_bw -o 128 h").device_limits, (DeviceLimits{lower, lower}));
  EXPECT_EQ(only_test_in("collie_engine --connect=h").device_limits, DeviceLimits{});
  ImportedWorkload read = only_test_in("ib_read_bw h");
  WorkloadFile& file = read;
  EXPECT_EQ(file.device_limits, (DeviceLimits{lower, highest}));
  file.reference_goodput = BitRate::from_gbps(12.5);
  for (const std::string& text : {workload_file_yaml(file), json_line(workload_file_json(file))})
    EXPECT_EQ(read_workload_file(parse_yaml(text, "file")), file) << text;
}

TEST(ImportBundle, ItsScriptIsItsReproducer) {
  EXPECT_EQ(only_test_in(R"(#!/bin/sh
#   on b:  ./perftest.sh server1 -d DEVICE -x GID_INDEX
#   on c:  ./perftest.sh client1 -d DEVICE -x GID_INDEX ADDRESS_OF_b
#   on b:  ./perftest.sh server2 -d DEVICE -x GID_INDEX
#   on b:  ./perftest.sh client2 -d DEVICE -x GID_INDEX ADDRESS_OF_b
case $role in
  server1) exec numactl --membind="${FAR_NODE:?}" ib_write_bw -q 2 -Q 1 -p 1 -D 10 "$@" ;;
  client1) exec ib_write_bw -q 2 -Q 1 --use_cuda="${GPU:?}" -p 1 -D 10 "$@" ;;
  server2) exec ib_read_bw -Q 5 --disable_pcie_relaxed -p 2 -D 10 "$@" ;;
  client2) exec ib_read_bw -Q 5 --disable_pcie_relaxed -p 2 -D 10 "$@" ;;
esac)")
                .workload,
            parse_workload(R"(flows:
  - {from: c, qps: 2, requests: {op: write, size: 64k}, local: {kind: gpu, relaxed_ordering: true},
     remote: {numa: far, relaxed_ordering: true}}
  - {from: b, requests: {op: read, size: 64k}, signal_every: 5})"));
}

}  // namespace
}  // namespace lurcher
