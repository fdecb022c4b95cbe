# Several senders and one receiver. It needs three endpoints or more.
format: 1
flows: 2..4
flow:
  direction: across
  transport: rc
  op: [send, write, read]
  size: 4KiB..1MiB
  qps: 1..1024
  threads: 1..8
  mtu: 1024..4096
  batch: 1..8
  send_depth: 1..256
  flow_labels: 1..16
  burst: [none, 16..1024]
  burst_gap: 100us..10ms
limits: {fan_in: 2..64}
