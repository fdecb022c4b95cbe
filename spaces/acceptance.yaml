# A quick check of new servers: one plain flow at a time, or two, at the settings that most
# applications use. Try it with --experiments 200.
format: 1
flows: 1..2
flow:
  direction: across
  transport: rc
  op: [send, write, read]
  size: 64..1MiB
  qps: 1..64
  threads: 1..8
  mtu: [1024, 4096]
  batch: 1..16
  send_depth: 16..256
  local: &memory {kind: [host, gpu], numa: any}
  remote: *memory
