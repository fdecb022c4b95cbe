# The whole space. `lurcher run` clips it to what the testbed can do.
# Traffic class and service level stay the testbed's own: another value could put the traffic on a
# priority that nobody set aside for it.
format: 1
flows: 1..2
flow:
  direction: any
  transport: any
  op: any
  size: 1..4MiB
  sges: 1..30
  requests: 1..8
  receive_sges: 1..4
  qps: 1..20000
  threads: 1..32
  mtu: 256..4096
  batch: 1..256
  send_depth: 1..8192
  recv_depth: 1..8192
  recv_batch: 1..256
  local: &memory
    kind: any
    numa: any
    mrs: 1..200000
    mr_size: [auto, 4KiB..64MiB]
    offset: 0..4095
    order: any
    relaxed_ordering: any
  remote: *memory
  inline: 0..1KiB
  signal_every: [auto, 1..256]
  outstanding_reads: 1..128
  srq: any
  cq: any
  atomic_target: any
  connection: any
  gid: any
  flow_label: 0..1048575
  flow_labels: 1..64
  ack_timeout: 12..18
  retries: 3..7
  rnr_timer: 1..16
  rnr_retries: 7
  rate_limit: [none, 1Gbit/s..400Gbit/s]
  burst: [none, 16..4096]
  burst_gap: 10us..10ms
  recv_delay: 0..10ms
  mr_churn: 0..10000
  qp_churn: 0..1000
  verify: any
  latency_probe: any
host_load:
  threads: 0..16
  numa: any
  write_share: 0%..100%
  working_set: 16MiB..1GiB
thresholds: {pause: 0.1%, shortfall: 20%}
