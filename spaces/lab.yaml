# The part of the lab in which the 40 Mbit/s link, and not the emulated CPU, is the limit.
format: 1
seconds: 0.5
flows: 1..2
flow:
  direction: across
  transport: rc
  mtu: 4096
  op: [send, write, read]
  size: 4KiB..64KiB
  sges: 1..4
  requests: 1..2
  qps: 1..8
  batch: 1..8
  send_depth: 1..32
  local: &memory {numa: any, mrs: 1..16}
  remote: *memory
