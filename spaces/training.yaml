# The collectives of distributed training: large WRITEs between GPUs in both directions, small
# flags beside them, in bursts.
format: 1
flows: 1..3
flow:
  direction: any
  transport: rc
  op: [write, write_imm, read]
  size: [4..64, 16KiB..4MiB]
  requests: 1..3
  qps: 1..256
  threads: 1..8
  mtu: 1024..4096
  batch: 1..8
  send_depth: 8..256
  local: &memory
    kind: [host, huge2m, gpu]
    numa: any
    mrs: 1..64
    mr_size: [auto, 4MiB..256MiB]
    relaxed_ordering: any
  remote: *memory
  flow_labels: 1..16
  burst: [none, 16..1024]
  burst_gap: 100us..10ms
