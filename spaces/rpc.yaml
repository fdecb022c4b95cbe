# Small RPCs and key-value stores: many peers, small messages both ways, deep receive queues.
format: 1
flows: 1..2
flow:
  direction: across
  transport: any
  op: any
  size: 1..4KiB
  sges: 1..4
  requests: 1..4
  receive_sges: 1..2
  qps: 1..20000
  threads: 1..32
  mtu: 1024..4096
  batch: 1..128
  send_depth: 1..1024
  recv_depth: 16..8192
  recv_batch: 1..64
  local: &memory {kind: [host, huge2m], numa: any, mrs: 1..200000, order: any}
  remote: *memory
  inline: 0..256
  signal_every: [auto, 1..64]
  srq: any
  cq: any
  atomic_target: any
