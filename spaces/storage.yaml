# Storage, such as NVMe over Fabrics: small commands mixed with blocks that are read or written,
# scattered over many registrations.
format: 1
flows: 1..2
flow:
  direction: any
  transport: rc
  op: [send, write, read, write_imm]
  size: [16..256, 4KiB..1MiB]
  sges: 1..30
  requests: 1..4
  qps: 1..4096
  threads: 1..32
  mtu: 1024..4096
  batch: 1..64
  send_depth: 16..1024
  recv_depth: 16..4096
  local: &memory
    kind: [host, huge2m]
    numa: any
    mrs: 1..200000
    offset: 0..4095
    order: any
    relaxed_ordering: any
  remote: *memory
  outstanding_reads: 1..128
  srq: any
  mr_churn: 0..10000
host_load: {threads: 0..8, numa: any}
