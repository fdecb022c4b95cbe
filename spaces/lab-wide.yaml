# Everything that Soft-RoCE can send, within the guest's memory. Most of it is bound by the
# emulated CPU, and noisy.
format: 1
seconds: 0.5
flows: 1..3
flow:
  direction: any
  transport: any
  op: any
  size: 0..256KiB
  sges: 1..16
  requests: 1..6
  receive_sges: 1..4
  qps: 1..64
  threads: 1..2
  mtu: 256..4096
  batch: 1..64
  send_depth: 1..512
  recv_depth: 1..512
  recv_batch: 1..64
  local: &memory
    kind: any
    numa: any
    mrs: 1..256
    mr_size: [auto, 4KiB..1MiB]
    offset: 0..4095
    order: any
    relaxed_ordering: any
  remote: *memory
  inline: 0..512
  signal_every: [auto, 1..64]
  outstanding_reads: 1..128
  srq: any
  cq: any
  atomic_target: any
  connection: any
  gid: any
  traffic_class: [auto, 0..255]
  service_level: [auto, 0..7]
  flow_label: 0..1048575
  flow_labels: 1..16
  ack_timeout: 10..18
  retries: 0..7
  rnr_timer: 1..20
  rnr_retries: 0..7
  rate_limit: [none, 1Mbit/s..100Mbit/s]
  burst: [none, 1..256]
  burst_gap: 100us..20ms
  recv_delay: 0..20ms
  mr_churn: 0..200
  qp_churn: 0..50
  verify: any
  latency_probe: any
host_load:
  threads: 0..2
  numa: any
  write_share: 0%..100%
  working_set: 1MiB..32MiB
